/* masking.h: choosing a row's MLM positions and replacing their tokens. */
#ifndef PRETRAIN_DATA_ROWS_MASKING_H
#define PRETRAIN_DATA_ROWS_MASKING_H

#include "kernels/batch.h"
#include "tokenizer/vocab.h"
#include "util/random.h"

typedef struct {
    double probability;
    bool whole_words;
    int32_t vocab_size;
    SpecialIds special;
} Masking;

/* A row's tokens other than [CLS], [SEP] and padding. */
typedef struct {
    int count;
    uint16_t columns[BATCH_MAX_SEQ_LEN];
    bool starts_word[BATCH_MAX_SEQ_LEN];
} Maskable;

/* The most that masking_quota gives for a row, and at least 1. */
int masking_capacity(const Masking *masking, int seq_len);
/* The expected number of masks among `tokens`, rounded up or down at random so that the mean is exact. */
int masking_quota(const Masking *masking, int tokens, RandomStream *stream);
/* Draws the quota as the stream's first value, fills exactly that many of the row's slots, and changes the tokens: 80%
 * to [MASK], 10% to a random token that is not special, and 10% not at all. */
void masking_apply(const Masking *masking, const Maskable *maskable, RandomStream *stream, const Batch *batch, int row);

#endif
