/* bpe_trainer.h: the functions of byte-level BPE's row in the table of trainers. */
#ifndef PRETRAIN_TOKENIZER_BPE_TRAINER_H
#define PRETRAIN_TOKENIZER_BPE_TRAINER_H

#include "tokenizer/word_counts.h"

/* The special tokens, and one for each byte. */
enum { BPE_MIN_SIZE = 5 + 256 };

void bpe_count_words(WordCounts *counts, Text text);
void bpe_train(const WordCounts *counts, int size, int64_t min_frequency, Vocab *vocab);

#endif
