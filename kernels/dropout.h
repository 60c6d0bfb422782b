/* dropout.h: which elements dropout keeps. Every back end follows this text, so all drop the same elements, and a
 * backward pass can draw the mask again.
 *
 * One Philox call gives sixteen bytes, and an element is kept if its byte is at least the threshold. */
#ifndef PRETRAIN_KERNELS_DROPOUT_H
#define PRETRAIN_KERNELS_DROPOUT_H

#include "kernels/batch.h"
#include "util/random.h"

typedef struct {
    uint32_t threshold;        /* 0 to 255; 0 is no dropout, and then no other field is read */
    uint32_t site;             /* which dropout of the model this is; below 65536 */
    uint64_t key;              /* random_key(seed, RANDOM_DROPOUT) */
    const BatchHeader *header; /* in device memory */
} Dropout;

PORTABLE uint32_t dropout_threshold(double probability)
{
    return (uint32_t)min_i64(((int64_t)(probability * 512) + 1) / 2, 255);
}

/* What kept elements are multiplied by: the inverse of the realised rate, not of the one asked for. */
PORTABLE float dropout_scale(uint32_t threshold)
{
    return 256.0f / (float)(256 - threshold);
}

PORTABLE bool dropout_keeps(uint32_t word, int byte, uint32_t threshold)
{
    return word << (24 - 8 * byte) >= threshold << 24;
}

/* For features 16 * group to 16 * group + 15 of the token at (row, column) of the micro-batch. Feature f has byte
 * f % 4 of word f % 16 / 4. */
PORTABLE RandomBlock dropout_feature_block(const Dropout *dropout, BatchHeader header, uint32_t row, uint32_t column,
                                           uint32_t group)
{
    return random_block(dropout->key, column << 16 | group, dropout->site << 16, header.first_row + row, header.step);
}

/* For a 4 x 4 lattice of stride 8 inside a 32 x 32 tile of attention probabilities: the shape that a tensor-core thread
 * holds of the scores and of their transpose alike. `query` and `key` are columns of the row, of any member of the
 * lattice. The pair (q, k) has byte k % 32 / 8 of word q % 32 / 8. */
PORTABLE RandomBlock dropout_attention_block(const Dropout *dropout, BatchHeader header, uint32_t row, uint32_t head,
                                             uint32_t query, uint32_t key)
{
    return random_block(dropout->key, (query << 16 | key) & ~0x00180018u, dropout->site << 16 | head,
                        header.first_row + row, header.step);
}

#endif
