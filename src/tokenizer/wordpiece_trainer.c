/* wordpiece_trainer.c: starts from single characters and keeps joining the two neighbouring pieces that occur most
 * often, as Hugging Face's WordPiece trainer does. Ties go to the pair that was seen first. */
#include "tokenizer/wordpiece_trainer.h"

#include <stdlib.h>
#include <utf8proc.h>

#include "tokenizer/vocab_entries.h"
#include "tokenizer/word_counts.h"
#include "tokenizer/words.h"
#include "util/memory.h"

enum { NONE = -1, ROOMY_SIZE = 1000 };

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
    int32_t queued_in;  /* the last round that put it on the list of risen pairs */
} PairState;

typedef struct {
    int32_t word, next;
} Link;

typedef struct {
    int32_t start, length; /* in `pieces` */
} Spelling;

typedef struct {
    WordCounts words;
    StringTable entries;
    Spelling *spellings; /* by word */
    int32_t *pieces;

    StringTable pair_keys; /* two entry numbers each */
    PairState *pairs;
    Link *links;
    int32_t link_count, round;
    int32_t *risen; /* the pairs whose counts this round raised */
    int32_t risen_count;
    Ranked *heap; /* a count here may have fallen since; it is checked when it reaches the top */
    int32_t heap_count;
} Learner;

static bool ranks_before(Ranked a, Ranked b)
{
    return a.count != b.count ? a.count > b.count : a.index < b.index;
}

static int compare_ranked(const void *a, const void *b)
{
    return ranks_before(*(const Ranked *)b, *(const Ranked *)a) - ranks_before(*(const Ranked *)a, *(const Ranked *)b);
}

static void heap_push(Learner *learner, Ranked item)
{
    GROW(learner->heap, learner->heap_count);
    int32_t at = learner->heap_count++;
    for (; at > 0 && ranks_before(item, learner->heap[(at - 1) / 2]); at = (at - 1) / 2)
        learner->heap[at] = learner->heap[(at - 1) / 2];
    learner->heap[at] = item;
}

static Ranked heap_pop(Learner *learner)
{
    Ranked *heap = learner->heap;
    const Ranked top = heap[0], last = heap[--learner->heap_count];
    int32_t at = 0;
    for (int32_t child = 1; child < learner->heap_count; at = child, child = 2 * child + 1) {
        child += child + 1 < learner->heap_count && ranks_before(heap[child + 1], heap[child]);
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

/* Spells every word in characters, numbered in `characters`: "a" at a word's start and "##a" within it. */
static void spell_words(Learner *learner, StringTable *characters)
{
    const StringTable *words = &learner->words.words;
    learner->spellings = memory_allocate(words->count, sizeof *learner->spellings);
    learner->pieces = memory_allocate(words->starts[words->count], sizeof *learner->pieces);
    for (int32_t word = 0, start = 0; word < words->count; start += learner->spellings[word++].length) {
        const char *text = string_table_text(words, word);
        Spelling *spelling = &learner->spellings[word];
        spelling->start = start;
        for (int at = 0, size; text[at]; at += size) {
            char piece[8] = "##";
            size = (uint8_t)utf8proc_utf8class[(uint8_t)text[at]];
            memcpy(piece + 2, text + at, (size_t)size);
            learner->pieces[start + spelling->length++] =
                at ? find_or_append(characters, piece, size + 2) : find_or_append(characters, piece + 2, size);
        }
    }
}

/* So that a model learnt from little text can still spell any English word. */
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

/* Makes entries of the commonest characters, and respells the words in entries. A word with a character that found no
 * room is [UNK] whatever is learnt, and is left out. */
static void choose_alphabet(Learner *learner, int size)
{
    StringTable characters = string_table_create();
    spell_words(learner, &characters);
    Ranked *ranking = memory_allocate(characters.count, sizeof *ranking);
    for (int32_t i = 0; i < characters.count; i++)
        ranking[i].index = i;
    for (int32_t word = 0; word < learner->words.words.count; word++)
        for (int32_t i = 0; i < learner->spellings[word].length; i++)
            ranking[learner->pieces[learner->spellings[word].start + i]].count += learner->words.counts[word];
    qsort(ranking, (size_t)characters.count, sizeof *ranking, compare_ranked);

    if (size >= ROOMY_SIZE)
        add_ascii(&learner->entries, learner->words.lower_case);
    int32_t *entry_of = memory_allocate(characters.count, sizeof *entry_of);
    for (int32_t i = 0; i < characters.count; i++) {
        const char *text = string_table_text(&characters, ranking[i].index);
        const int length = string_table_length(&characters, ranking[i].index);
        entry_of[ranking[i].index] =
            learner->entries.count < size ? find_or_append(&learner->entries, text, length) : NONE;
    }
    for (int32_t word = 0; word < learner->words.words.count; word++) {
        Spelling *spelling = &learner->spellings[word];
        int32_t *pieces = learner->pieces + spelling->start;
        for (int32_t i = 0; i < spelling->length; i++)
            if ((pieces[i] = entry_of[pieces[i]]) == NONE)
                spelling->length = 0;
    }
    free(entry_of);
    free(ranking);
    string_table_destroy(&characters);
}

/* Adds a word's count to the pair at `pieces`, or with a `sign` of -1 takes it away. */
static void count_pair(Learner *learner, const int32_t *pieces, int32_t word, int sign)
{
    const int32_t known = learner->pair_keys.count;
    const int32_t index = find_or_append(&learner->pair_keys, (const char *)pieces, 2 * sizeof *pieces);
    if (index == known) {
        GROW(learner->pairs, known);
        learner->pairs[index] = (PairState){0, NONE, NONE};
    }
    PairState *pair = &learner->pairs[index];
    pair->count += sign * learner->words.counts[word];
    if (sign < 0)
        return;
    GROW(learner->links, learner->link_count);
    learner->links[learner->link_count] = (Link){word, pair->first_link};
    pair->first_link = learner->link_count++;
    if (pair->queued_in != learner->round) {
        GROW(learner->risen, learner->risen_count);
        learner->risen[learner->risen_count++] = index;
        pair->queued_in = learner->round;
    }
}

static void join_in_word(Learner *learner, int32_t word, const int32_t pair[2], int32_t joined)
{
    Spelling *spelling = &learner->spellings[word];
    int32_t *pieces = learner->pieces + spelling->start;
    for (int32_t at = 0; at + 1 < spelling->length; at++) {
        if (pieces[at] != pair[0] || pieces[at + 1] != pair[1])
            continue;
        const int32_t first = at > 0 ? at - 1 : 0;
        for (int32_t i = first; i <= at + 1 && i + 1 < spelling->length; i++)
            count_pair(learner, pieces + i, word, -1);
        pieces[at] = joined;
        spelling->length--;
        memmove(pieces + at + 1, pieces + at + 2, (size_t)(spelling->length - at - 1) * sizeof *pieces);
        for (int32_t i = first; i <= at && i + 1 < spelling->length; i++)
            count_pair(learner, pieces + i, word, 1);
    }
}

static void join_pair(Learner *learner, int32_t index)
{
    int32_t pair[2];
    memcpy(pair, string_table_text(&learner->pair_keys, index), sizeof pair);
    char *text = memory_format("%s%s", string_table_text(&learner->entries, pair[0]),
                               string_table_text(&learner->entries, pair[1]) + 2 /* "##" */);
    const int32_t joined = find_or_append(&learner->entries, text, (int)strlen(text));
    free(text);
    for (int32_t link = learner->pairs[index].first_link; link != NONE; link = learner->links[link].next)
        join_in_word(learner, learner->links[link].word, pair, joined);
}

/* The commonest pair, or NONE. Starts a new round. */
static int32_t best_pair(Learner *learner, int64_t least_count)
{
    for (int32_t i = 0; i < learner->risen_count; i++)
        heap_push(learner, (Ranked){learner->pairs[learner->risen[i]].count, learner->risen[i]});
    learner->risen_count = 0;
    learner->round++;
    while (learner->heap_count > 0) {
        const Ranked top = heap_pop(learner);
        const int64_t count = learner->pairs[top.index].count;
        if (count >= least_count && count == top.count)
            return top.index;
        if (count >= least_count)
            heap_push(learner, (Ranked){count, top.index});
    }
    return NONE;
}

Vocab *learner_learn(const Inputs *inputs, const ReadOptions *options, int size, Casing casing, Error *error)
{
    if (size != 0 && (size < LEARNER_MIN_SIZE || size > VOCAB_MAX_SIZE)) {
        error_write(
            error, ERROR_INPUT,
            "a vocabulary of %d entries cannot be learnt; set vocab_size (for `vocab`, --size) to between %d and %d",
            size, LEARNER_MIN_SIZE, VOCAB_MAX_SIZE);
        return NULL;
    }
    Learner learner = {0};
    if (!word_counts_read(&learner.words, inputs, options, casing != CASING_KEEP, error))
        return NULL;
    const int64_t least_count = size ? 1 : 2;
    size = size ? size : LEARNER_DEFAULT_SIZE;
    learner.entries = string_table_create();
    learner.pair_keys = string_table_create();
    for (int i = 0; i < VOCAB_SPECIAL_COUNT; i++)
        string_table_append(&learner.entries, vocab_special_names[i], (int)strlen(vocab_special_names[i]));
    choose_alphabet(&learner, size);
    for (int32_t word = 0; word < learner.words.words.count; word++)
        for (int32_t i = 0; i + 1 < learner.spellings[word].length; i++)
            count_pair(&learner, learner.pieces + learner.spellings[word].start + i, word, 1);
    for (int32_t pair; learner.entries.count < size && (pair = best_pair(&learner, least_count)) != NONE;)
        join_pair(&learner, pair);

    word_counts_free(&learner.words);
    string_table_destroy(&learner.pair_keys);
    free(learner.spellings);
    free(learner.pieces);
    free(learner.pairs);
    free(learner.links);
    free(learner.risen);
    free(learner.heap);
    return vocab_create(learner.entries, casing != CASING_KEEP, error);
}
