/* wordpiece_trainer.h: the functions of WordPiece's row in the table of trainers. */
#ifndef PRETRAIN_TOKENIZER_WORDPIECE_TRAINER_H
#define PRETRAIN_TOKENIZER_WORDPIECE_TRAINER_H

#include "tokenizer/word_counts.h"
#include "util/text.h"

/* From this size on, a trained vocabulary has all of ASCII, whether or not the text does. */
enum { WORDPIECE_MIN_SIZE_FOR_ASCII = 1000 };

void wordpiece_count_words(WordCounts *counts, Text text);
void wordpiece_warn_about_words(const WordCounts *counts);
void wordpiece_train(const WordCounts *counts, int size, int64_t min_frequency, Vocab *vocab);

#endif
