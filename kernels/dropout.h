/* dropout.h: which elements dropout keeps. Every back end follows these definitions, so they all drop the same
 * elements, and a backward pass can regenerate the mask.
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

/* The factor for kept elements: the inverse of the actual keep rate, which is quantized to 1/256. */
PORTABLE float dropout_scale(uint32_t threshold)
{
    return 256.0f / (float)(256 - threshold);
}

PORTABLE bool dropout_keeps(uint32_t word, int byte, uint32_t threshold)
{
    return word << (24 - 8 * byte) >= threshold << 24;
}

/* The random bytes for features 16 * group to 16 * group + 15 of the token at (row, column) of the micro-batch. Feature
 * f has byte f % 4 of word f % 16 / 4. */
PORTABLE RandomBlock dropout_feature_block(const Dropout *dropout, BatchHeader header, uint32_t row, uint32_t column,
                                           uint32_t group)
{
    return random_block(dropout->key, column << 16 | group, dropout->site << 16, header.first_row + row, header.step);
}

/* The random bytes for one lattice: 4 x 4 entries, 8 apart, in a 32 x 32 tile of attention probabilities. A tensor-core
 * thread holds that pattern both in the scores and in their transpose. `query` and `key` are the positions in the row
 * of any entry of the lattice. The pair (q, k) has byte k % 32 / 8 of word q % 32 / 8. */
PORTABLE RandomBlock dropout_attention_block(const Dropout *dropout, BatchHeader header, uint32_t row, uint32_t head,
                                             uint32_t query, uint32_t key)
{
    return random_block(dropout->key, (query << 16 | key) & ~0x00180018u, dropout->site << 16 | head,
                        header.first_row + row, header.step);
}

#endif
