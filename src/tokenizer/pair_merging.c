/* pair_merging.c: each pair knows its count and the words that hold it, so a merge touches only those. */
#include "tokenizer/pair_merging.h"

#include <stdlib.h>

#include "util/memory.h"

enum { NONE = -1 };

/* Makes room for element `count` of an array that doubles. */
#define GROW(array, count)                                                                                             \
    ((array) = ((count) & ((count)-1)) ? (array) : memory_resize(array, 2 * (int64_t)(count), sizeof *(array)))

typedef struct {
    int64_t count;
    int32_t first_link; /* to the words that hold the pair, or once did */
    int32_t queued_in;  /* the last round that put it on the list of increased pairs */
} PairState;

typedef struct {
    int32_t word, next;
} Link;

typedef struct {
    SplitWords *split;
    StringTable pair_keys; /* two entry numbers each */
    PairState *pairs;
    Link *links;
    int32_t link_count, round;
    int32_t *increased; /* the pairs whose counts this round raised */
    int32_t increased_count;
    Ranked *heap; /* a count here may have fallen since; it is checked when it reaches the top */
    int32_t heap_count;
} Trainer;

SplitWords split_words_create(const WordCounts *words, StringTable *entries)
{
    return (SplitWords){.words = words,
                        .entries = entries,
                        .segmentations = memory_allocate(words->words.count, sizeof(Segmentation)),
                        .pieces = memory_allocate(words->words.starts[words->words.count], sizeof(int32_t))};
}

void split_words_destroy(SplitWords *split)
{
    free(split->segmentations);
    free(split->pieces);
}

static void heap_push(Trainer *trainer, Ranked item)
{
    GROW(trainer->heap, trainer->heap_count);
    int32_t at = trainer->heap_count++;
    for (; at > 0 && ranks_before(item, trainer->heap[(at - 1) / 2]); at = (at - 1) / 2)
        trainer->heap[at] = trainer->heap[(at - 1) / 2];
    trainer->heap[at] = item;
}

static Ranked heap_pop(Trainer *trainer)
{
    Ranked *heap = trainer->heap;
    const Ranked top = heap[0], last = heap[--trainer->heap_count];
    int32_t at = 0;
    for (int32_t child = 1; child < trainer->heap_count; at = child, child = 2 * child + 1) {
        child += child + 1 < trainer->heap_count && ranks_before(heap[child + 1], heap[child]);
        if (!ranks_before(heap[child], last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return top;
}

/* Adds a word's count to the pair at `pieces`, or with a `sign` of -1 takes it away. */
static void count_pair(Trainer *trainer, const int32_t *pieces, int32_t word, int sign)
{
    const int32_t known = trainer->pair_keys.count;
    const int32_t index = string_table_intern(&trainer->pair_keys, (const char *)pieces, 2 * sizeof *pieces);
    if (index == known) {
        GROW(trainer->pairs, known);
        trainer->pairs[index] = (PairState){0, NONE, NONE};
    }
    PairState *pair = &trainer->pairs[index];
    pair->count += sign * trainer->split->words->counts[word];
    if (sign < 0)
        return;
    GROW(trainer->links, trainer->link_count);
    trainer->links[trainer->link_count] = (Link){word, pair->first_link};
    pair->first_link = trainer->link_count++;
    if (pair->queued_in != trainer->round) {
        GROW(trainer->increased, trainer->increased_count);
        trainer->increased[trainer->increased_count++] = index;
        pair->queued_in = trainer->round;
    }
}

static void merge_in_word(Trainer *trainer, int32_t word, const int32_t pair[2], int32_t merged)
{
    Segmentation *segmentation = &trainer->split->segmentations[word];
    int32_t *pieces = trainer->split->pieces + segmentation->start;
    for (int32_t at = 0; at + 1 < segmentation->length; at++) {
        if (pieces[at] != pair[0] || pieces[at + 1] != pair[1])
            continue;
        const int32_t first = at > 0 ? at - 1 : 0;
        for (int32_t i = first; i <= at + 1 && i + 1 < segmentation->length; i++)
            count_pair(trainer, pieces + i, word, -1);
        pieces[at] = merged;
        segmentation->length--;
        memmove(pieces + at + 1, pieces + at + 2, (size_t)(segmentation->length - at - 1) * sizeof *pieces);
        for (int32_t i = first; i <= at && i + 1 < segmentation->length; i++)
            count_pair(trainer, pieces + i, word, 1);
    }
}

static Merge merge_pair(Trainer *trainer, int32_t index, int prefix_bytes)
{
    StringTable *entries = trainer->split->entries;
    int32_t pair[2];
    memcpy(pair, string_table_text(&trainer->pair_keys, index), sizeof pair);
    char *text =
        memory_format("%s%s", string_table_text(entries, pair[0]), string_table_text(entries, pair[1]) + prefix_bytes);
    const int32_t merged = string_table_intern(entries, text, (int)strlen(text));
    free(text);
    for (int32_t link = trainer->pairs[index].first_link; link != NONE; link = trainer->links[link].next)
        merge_in_word(trainer, trainer->links[link].word, pair, merged);
    return (Merge){pair[0], pair[1], merged};
}

/* The most frequent pair, or NONE. Starts a new round. */
static int32_t best_pair(Trainer *trainer, int64_t min_frequency)
{
    for (int32_t i = 0; i < trainer->increased_count; i++)
        heap_push(trainer, (Ranked){trainer->pairs[trainer->increased[i]].count, trainer->increased[i]});
    trainer->increased_count = 0;
    trainer->round++;
    while (trainer->heap_count > 0) {
        const Ranked top = heap_pop(trainer);
        const int64_t count = trainer->pairs[top.index].count;
        if (count >= min_frequency && count == top.count)
            return top.index;
        if (count >= min_frequency)
            heap_push(trainer, (Ranked){count, top.index});
    }
    return NONE;
}

Merge *pair_merging_run(SplitWords *split, MergeLimits limits, int32_t *merge_count)
{
    Trainer trainer = {.split = split, .pair_keys = string_table_create()};
    for (int32_t word = 0; word < split->words->words.count; word++)
        for (int32_t i = 0; i + 1 < split->segmentations[word].length; i++)
            count_pair(&trainer, split->pieces + split->segmentations[word].start + i, word, 1);
    Merge *merges = NULL;
    int32_t count = 0;
    for (int32_t pair;
         split->entries->count < limits.size && (pair = best_pair(&trainer, limits.min_frequency)) != NONE;) {
        GROW(merges, count);
        merges[count++] = merge_pair(&trainer, pair, limits.prefix_bytes);
    }
    string_table_destroy(&trainer.pair_keys);
    free(trainer.pairs);
    free(trainer.links);
    free(trainer.increased);
    free(trainer.heap);
    *merge_count = count;
    return merges;
}
