/* word_counts.h: how often each word occurs in a corpus, in bounded memory. */
#ifndef PRETRAIN_TOKENIZER_WORD_COUNTS_H
#define PRETRAIN_TOKENIZER_WORD_COUNTS_H

#include "data/input/reader.h"
#include "tokenizer/string_table.h"

typedef struct {
    StringTable words; /* normalised, in order of first appearance */
    int64_t *counts;
    bool lower_case;
    int64_t all_words, long_words;
    int64_t sampled, marked; /* characters, and those that lose a letter's worth when accents are stripped */
} WordCounts;

/* When a corpus has too many distinct words, the rarest are forgotten as it is read. After a failure there is nothing
 * to free. */
bool word_counts_read(WordCounts *counts, const Inputs *inputs, const ReadOptions *options, bool lower_case,
                      Error *error);
void word_counts_free(WordCounts *counts);

#endif
