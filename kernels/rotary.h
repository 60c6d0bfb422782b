/* rotary.h: rotary position embeddings (RoPE). Feature f of a head's first half and feature f of its second are a point
 * in a plane, which is rotated by the token's position in its row times theta^(-2f / head_size). A score depends only
 * on the difference of two positions, so it does not matter where in its row an example starts. */
#ifndef PRETRAIN_KERNELS_ROTARY_H
#define PRETRAIN_KERNELS_ROTARY_H

#include <math.h>

#include "util/base.h"

/* `table` is [seq_len, 2, head_size / 2]: each position's cosines, then its sines. */
static inline void rotary_fill(float *table, int seq_len, int head_size, double theta)
{
    const int half = head_size / 2;
    for (int feature = 0; feature < half; feature++) {
        const double frequency = pow(theta, -(double)feature / half);
        for (int64_t column = 0; column < seq_len; column++) {
            table[column * head_size + feature] = (float)cos((double)column * frequency);
            table[column * head_size + half + feature] = (float)sin((double)column * frequency);
        }
    }
}

#endif
