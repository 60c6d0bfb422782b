/* masking.h: choosing a row's MLM positions and replacing their tokens. */
#ifndef PRETRAIN_TASK_MASKING_H
#define PRETRAIN_TASK_MASKING_H

#include "data/rows/labeler.h"

typedef struct {
    double probability;
    bool whole_words;
    int32_t vocab_size;
    SpecialIds special;
} Masking;

/* The most that masking_quota gives for a row, and at least 1. */
int masking_capacity(const Masking *masking, int seq_len);
/* The expected number of masks among `tokens`, rounded up or down at random so that the mean is exact. */
int masking_quota(const Masking *masking, int tokens, RandomStream *stream);
/* Draws the quota as the stream's first value, fills exactly that many slots from `slot` on, and changes the tokens:
 * 80% to [MASK], 10% to a random token that is not special, and 10% not at all. */
void masking_apply(const Masking *masking, const RowContent *content, RandomStream *stream, const Batch *batch, int row,
                   int64_t slot);

#endif
