/* permutation.h: a keyed random permutation with random access to any element, and no table. */
#ifndef PRETRAIN_DATA_ROWS_PERMUTATION_H
#define PRETRAIN_DATA_ROWS_PERMUTATION_H

#include "util/random.h"

/* A Feistel network permutes the next power of four; applying it again until the result is below `count` permutes [0,
 * count). Small halves mix badly, hence MIN_HALF_BITS. */
static inline int64_t permutation_at(uint64_t key, uint32_t occasion, int64_t count, int64_t index)
{
    enum { ROUNDS = 6, MIN_HALF_BITS = 3 };
    int half_bits = MIN_HALF_BITS;
    while ((uint64_t)(count - 1) >> half_bits >> half_bits)
        half_bits++;
    const uint64_t half_mask = (1ull << half_bits) - 1;
    uint64_t value = (uint64_t)index;
    do {
        uint64_t left = value >> half_bits, right = value & half_mask;
        for (uint32_t round = 0; round < ROUNDS; round++) {
            const uint64_t mixed = left ^ (random_block(key, (uint32_t)right, round, occasion, 0).word[0] & half_mask);
            left = right;
            right = mixed;
        }
        value = left << half_bits | right;
    } while (value >= (uint64_t)count);
    return (int64_t)value;
}

#endif
