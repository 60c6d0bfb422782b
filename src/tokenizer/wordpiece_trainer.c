/* wordpiece_trainer.c: starts from single characters and repeatedly merges the most frequent pair of adjacent
 * pieces, as Hugging Face's WordPiece trainer does. Ties go to the pair that was seen first. */
#include "tokenizer/wordpiece_trainer.h"

#include <stdlib.h>
#include <utf8proc.h>

#include "tokenizer/marks.h"
#include "tokenizer/vocab_internal.h"
#include "tokenizer/words.h"
#include "util/log.h"
#include "util/memory.h"

enum { NONE = -1 };

/* Makes room for element `count` of an array that doubles. */
#define GROW(array, count)                                                                                             \
    ((array) = ((count) & ((count)-1)) ? (array) : memory_resize(array, 2 * (int64_t)(count), sizeof *(array)))

typedef struct {
    int64_t count;
    int32_t index;
} Ranked;

typedef struct {
    int64_t count;
    int32_t first_link; /* to the words that hold the pair, or once did */
    int32_t queued_in;  /* the last round that put it on the list of increased pairs */
} PairState;

typedef struct {
    int32_t word, next;
} Link;

typedef struct {
    int32_t start, length; /* in `pieces` */
} Segmentation;

typedef struct {
    const WordCounts *words;
    StringTable entries;
    Segmentation *segmentations; /* by word */
    int32_t *pieces;

    StringTable pair_keys; /* two entry numbers each */
    PairState *pairs;
    Link *links;
    int32_t link_count, round;
    int32_t *increased; /* the pairs whose counts this round raised */
    int32_t increased_count;
    Ranked *heap; /* a count here may have fallen since; it is checked when it reaches the top */
    int32_t heap_count;
} Trainer;

void wordpiece_warn_about_words(const WordCounts *counts)
{
    const MarkLoss loss = marks_measure_loss(&counts->sample);
    if (marks_loss_matters(&loss))
        log_warning(
            "an uncased vocabulary strips marks, and this text spells with them (%.0f%% of its words), so %.1f%% "
            "of its words become the same as another, such as \"%s\" and \"%s\"; add --lower-case false",
            100.0 * (double)loss.marked_words / (double)loss.words,
            100.0 * (double)loss.merged_words / (double)loss.words, loss.example[0], loss.example[1]);
    if (100 * counts->long_words > counts->all_words)
        log_warning("%.0f%% of the words have over %d characters, and each is one [UNK] under any vocabulary; put "
                    "spaces between the words first, with a segmenter for the language",
                    100.0 * (double)counts->long_words / (double)counts->all_words, WORD_MAX_CHARACTERS);
}

void wordpiece_count_words(WordCounts *counts, Text text)
{
    WordScanner scanner = words_start(text, counts->lower_case);
    const uint8_t *start = scanner.at;
    for (Word word; words_next(&scanner, &word); start = scanner.at) {
        counts->all_words++;
        counts->long_words += word.too_long;
        if (!word.too_long)
            word_counts_add(counts, word.text, word.length);
        if (counts->lower_case)
            word_sample_offer(&counts->sample, (Text){(const char *)start, scanner.at - start});
    }
}

static bool ranks_before(Ranked a, Ranked b)
{
    return a.count != b.count ? a.count > b.count : a.index < b.index;
}

static int compare_ranked(const void *a, const void *b)
{
    return ranks_before(*(const Ranked *)b, *(const Ranked *)a) - ranks_before(*(const Ranked *)a, *(const Ranked *)b);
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

static int32_t find_or_append(StringTable *table, const char *text, int length)
{
    const int32_t index = string_table_find(table, text, length);
    return index >= 0 ? index : string_table_append(table, text, length);
}

/* Splits every word into characters, numbered in `characters`: "a" at a word's start and "##a" within it. */
static void split_into_characters(Trainer *trainer, StringTable *characters)
{
    const StringTable *words = &trainer->words->words;
    trainer->segmentations = memory_allocate(words->count, sizeof *trainer->segmentations);
    trainer->pieces = memory_allocate(words->starts[words->count], sizeof *trainer->pieces);
    for (int32_t word = 0, start = 0; word < words->count; start += trainer->segmentations[word++].length) {
        const char *text = string_table_text(words, word);
        Segmentation *segmentation = &trainer->segmentations[word];
        segmentation->start = start;
        for (int at = 0, size; text[at]; at += size) {
            char piece[8] = "##";
            size = (uint8_t)utf8proc_utf8class[(uint8_t)text[at]];
            memcpy(piece + 2, text + at, (size_t)size);
            trainer->pieces[start + segmentation->length++] =
                at ? find_or_append(characters, piece, size + 2) : find_or_append(characters, piece + 2, size);
        }
    }
}

/* So that a vocabulary trained on little text can still spell any English word. */
static void add_ascii(StringTable *entries, bool lower_case)
{
    for (int byte = '!'; byte <= '~'; byte++) {
        const bool capital = byte >= 'A' && byte <= 'Z';
        const char piece[] = {'#', '#', (char)byte};
        if (capital && lower_case)
            continue;
        find_or_append(entries, piece + 2, 1);
        if (capital || (byte >= 'a' && byte <= 'z') || (byte >= '0' && byte <= '9'))
            find_or_append(entries, piece, 3);
    }
}

/* Adds the most frequent characters as entries, and renumbers the words' pieces to match. A word with a character that
 * does not fit in the vocabulary will always be [UNK], so it is left out. */
static void choose_alphabet(Trainer *trainer, int size)
{
    StringTable characters = string_table_create();
    split_into_characters(trainer, &characters);
    Ranked *ranking = memory_allocate(characters.count, sizeof *ranking);
    for (int32_t i = 0; i < characters.count; i++)
        ranking[i].index = i;
    for (int32_t word = 0; word < trainer->words->words.count; word++)
        for (int32_t i = 0; i < trainer->segmentations[word].length; i++)
            ranking[trainer->pieces[trainer->segmentations[word].start + i]].count += trainer->words->counts[word];
    qsort(ranking, (size_t)characters.count, sizeof *ranking, compare_ranked);

    if (size >= WORDPIECE_MIN_SIZE_FOR_ASCII)
        add_ascii(&trainer->entries, trainer->words->lower_case);
    int32_t *entry_of = memory_allocate(characters.count, sizeof *entry_of);
    for (int32_t i = 0; i < characters.count; i++) {
        const char *text = string_table_text(&characters, ranking[i].index);
        const int length = string_table_length(&characters, ranking[i].index);
        entry_of[ranking[i].index] =
            trainer->entries.count < size ? find_or_append(&trainer->entries, text, length) : NONE;
    }
    for (int32_t word = 0; word < trainer->words->words.count; word++) {
        Segmentation *segmentation = &trainer->segmentations[word];
        int32_t *pieces = trainer->pieces + segmentation->start;
        for (int32_t i = 0; i < segmentation->length; i++)
            if ((pieces[i] = entry_of[pieces[i]]) == NONE)
                segmentation->length = 0;
    }
    free(entry_of);
    free(ranking);
    string_table_destroy(&characters);
}

/* Adds a word's count to the pair at `pieces`, or with a `sign` of -1 takes it away. */
static void count_pair(Trainer *trainer, const int32_t *pieces, int32_t word, int sign)
{
    const int32_t known = trainer->pair_keys.count;
    const int32_t index = find_or_append(&trainer->pair_keys, (const char *)pieces, 2 * sizeof *pieces);
    if (index == known) {
        GROW(trainer->pairs, known);
        trainer->pairs[index] = (PairState){0, NONE, NONE};
    }
    PairState *pair = &trainer->pairs[index];
    pair->count += sign * trainer->words->counts[word];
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
    Segmentation *segmentation = &trainer->segmentations[word];
    int32_t *pieces = trainer->pieces + segmentation->start;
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

static void merge_pair(Trainer *trainer, int32_t index)
{
    int32_t pair[2];
    memcpy(pair, string_table_text(&trainer->pair_keys, index), sizeof pair);
    char *text = memory_format("%s%s", string_table_text(&trainer->entries, pair[0]),
                               string_table_text(&trainer->entries, pair[1]) + 2 /* "##" */);
    const int32_t merged = find_or_append(&trainer->entries, text, (int)strlen(text));
    free(text);
    for (int32_t link = trainer->pairs[index].first_link; link != NONE; link = trainer->links[link].next)
        merge_in_word(trainer, trainer->links[link].word, pair, merged);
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

Vocab *wordpiece_train(const WordCounts *counts, int size, int64_t min_frequency, Error *error)
{
    Trainer trainer = {.words = counts};
    trainer.entries = string_table_create();
    trainer.pair_keys = string_table_create();
    for (int role = 0; role < ROLE_COUNT; role++) {
        const char *token = counts->type->special_tokens[role];
        string_table_append(&trainer.entries, token, (int)strlen(token));
    }
    choose_alphabet(&trainer, size);
    for (int32_t word = 0; word < trainer.words->words.count; word++)
        for (int32_t i = 0; i + 1 < trainer.segmentations[word].length; i++)
            count_pair(&trainer, trainer.pieces + trainer.segmentations[word].start + i, word, 1);
    for (int32_t pair; trainer.entries.count < size && (pair = best_pair(&trainer, min_frequency)) != NONE;)
        merge_pair(&trainer, pair);

    string_table_destroy(&trainer.pair_keys);
    free(trainer.segmentations);
    free(trainer.pieces);
    free(trainer.pairs);
    free(trainer.links);
    free(trainer.increased);
    free(trainer.heap);
    return vocab_create(counts->type, trainer.entries, (Blob){0}, counts->lower_case, error);
}
