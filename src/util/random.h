/* random.h: counter-based random numbers. A value is a pure function of the seed and of where it is used, so nothing
 * depends on threads, devices or what was drawn before. Compiles as C and as CUDA. */
#ifndef PRETRAIN_UTIL_RANDOM_H
#define PRETRAIN_UTIL_RANDOM_H

#include "util/base.h"

#define PHILOX_ROUNDS 7
#define PHILOX_MULTIPLIER_0 0xD2511F53u
#define PHILOX_MULTIPLIER_1 0xCD9E8D57u
#define PHILOX_KEY_STEP_0 0x9E3779B9u
#define PHILOX_KEY_STEP_1 0xBB67AE85u

typedef struct {
    uint32_t word[4];
} RandomBlock;

/* Each purpose draws from a key of its own. The values are part of what a seed means: append, never reorder. */
typedef enum {
    RANDOM_DROPOUT,
    RANDOM_WEIGHTS,
    RANDOM_PACKING,
    RANDOM_ROW_ORDER,
    RANDOM_PAIRS,
    RANDOM_MASKS,
    RANDOM_SYNTHETIC_ROWS,
    RANDOM_HOLDOUT,
} RandomPurpose;

PORTABLE uint64_t random_key(uint64_t seed, RandomPurpose purpose)
{
    return seed + 0x9E3779B97F4A7C15ull * (uint64_t)purpose;
}

/* Philox4x32-7 (Salmon and others, 2011): the fewest rounds that pass BigCrush. */
PORTABLE RandomBlock random_block(uint64_t key, uint32_t c0, uint32_t c1, uint32_t c2, uint32_t c3)
{
    uint32_t k0 = (uint32_t)key, k1 = (uint32_t)(key >> 32);
    for (int round = 0; round < PHILOX_ROUNDS; round++) {
        const uint64_t p0 = (uint64_t)PHILOX_MULTIPLIER_0 * c0, p1 = (uint64_t)PHILOX_MULTIPLIER_1 * c2;
        c0 = (uint32_t)(p1 >> 32) ^ c1 ^ k0;
        c1 = (uint32_t)p1;
        c2 = (uint32_t)(p0 >> 32) ^ c3 ^ k1;
        c3 = (uint32_t)p0;
        k0 += PHILOX_KEY_STEP_0;
        k1 += PHILOX_KEY_STEP_1;
    }
    const RandomBlock block = {{c0, c1, c2, c3}};
    return block;
}

/* A sequence of draws for one item in one iteration, such as a row in an epoch. */
typedef struct {
    uint64_t key, item;
    uint32_t iteration, drawn;
    RandomBlock block;
} RandomStream;

PORTABLE RandomStream random_stream(uint64_t seed, RandomPurpose purpose, uint64_t item, uint32_t iteration)
{
    const RandomStream stream = {random_key(seed, purpose), item, iteration, 0, {{0, 0, 0, 0}}};
    return stream;
}

PORTABLE uint32_t random_u32(RandomStream *stream)
{
    if (stream->drawn % 4 == 0)
        stream->block = random_block(stream->key, stream->drawn / 4, (uint32_t)stream->item,
                                     (uint32_t)(stream->item >> 32), stream->iteration);
    return stream->block.word[stream->drawn++ % 4];
}

/* In [0, 1). */
PORTABLE double random_uniform(RandomStream *stream)
{
    return random_u32(stream) * (1.0 / 4294967296.0);
}

/* In [0, bound), with a bias below bound / 2^64. */
PORTABLE uint64_t random_below(RandomStream *stream, uint64_t bound)
{
    const uint64_t high = random_u32(stream);
    return (high << 32 | random_u32(stream)) % bound;
}

#endif
