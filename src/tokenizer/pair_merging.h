/* pair_merging.h: the training that WordPiece and BPE share. It repeatedly merges the most frequent pair of adjacent
 * pieces into a new entry. Ties go to the pair that was seen first. */
#ifndef PRETRAIN_TOKENIZER_PAIR_MERGING_H
#define PRETRAIN_TOKENIZER_PAIR_MERGING_H

#include "tokenizer/vocab_internal.h"
#include "tokenizer/word_counts.h"

typedef struct {
    int32_t start, length; /* in `pieces` */
} Segmentation;

/* The counted words as runs of entries. */
typedef struct {
    const WordCounts *words;
    StringTable *entries;
    Segmentation *segmentations; /* by word */
    int32_t *pieces;             /* with room for one for each byte of the words */
} SplitWords;

/* The caller then splits each word into its first pieces. */
SplitWords split_words_create(const WordCounts *words, StringTable *entries);
void split_words_destroy(SplitWords *split);

typedef struct {
    int size;              /* of the entries, at most */
    int64_t min_frequency; /* of a pair that is merged */
    int prefix_bytes;      /* that the second piece of a pair loses, such as "##" */
} MergeLimits;

/* Returns the merges in order, which the caller frees. */
Merge *pair_merging_run(SplitWords *split, MergeLimits limits, int32_t *merge_count);

typedef struct {
    int64_t count;
    int32_t index;
} Ranked;

static inline bool ranks_before(Ranked a, Ranked b)
{
    return a.count != b.count ? a.count > b.count : a.index < b.index;
}

#endif
