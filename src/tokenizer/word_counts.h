/* word_counts.h: how often each word occurs in a corpus, in bounded memory. */
#ifndef PRETRAIN_TOKENIZER_WORD_COUNTS_H
#define PRETRAIN_TOKENIZER_WORD_COUNTS_H

#include "tokenizer/string_table.h"
#include "tokenizer/vocab.h"
#include "tokenizer/word_sample.h"

/* The kinds of vocabulary that can be trained. */
typedef enum { VOCAB_WORDPIECE, VOCAB_BPE } VocabKind;

typedef struct {
    VocabKind kind; /* decides what a word is */
    bool lower_case;
    StringTable words; /* normalized, in order of first appearance */
    int64_t *counts;   /* by word */

    /* Kept by the kind's count_words, for its warnings. */
    int64_t all_words, long_words;
    WordSample sample;
} WordCounts;

WordCounts word_counts_create(VocabKind kind, bool lower_case);
void word_counts_destroy(WordCounts *counts);

/* Drops the rarest words whenever there are too many distinct ones. Which are dropped depends on the order of the
 * calls, so count on one thread. */
void word_counts_add(WordCounts *counts, const char *word, int length);

#endif
