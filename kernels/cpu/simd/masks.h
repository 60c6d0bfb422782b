/* masks.h: the random bytes of kernels/dropout.h, LANES Philox calls at a time. */
#ifndef PRETRAIN_KERNELS_CPU_MASKS_H
#define PRETRAIN_KERNELS_CPU_MASKS_H

#include "kernels/cpu/simd/vector.h"
#include "kernels/dropout.h"

enum { MASK_FEATURE_RUN = 16 * LANES, MASK_TILE = 32, MASK_STRIDE = 8 };

/* Where the halves of each lane's product are, given the products of the even lanes and then of the odd ones. */
#define PRODUCT_LOW(i) ((i) / 2 * 2 + (i) % 2 * LANES)
#define PRODUCT_HIGH(i) (PRODUCT_LOW(i) + 1)

INLINE void words_multiply(Words a, uint32_t factor, Words *high, Words *low)
{
    const Words even = words_multiply_even(a, words_splat(factor));
    const Words odd = words_multiply_even((Words)((DoubleWords)a >> 32), words_splat(factor));
    *high = words_shuffle(even, odd, PRODUCT_HIGH);
    *low = words_shuffle(even, odd, PRODUCT_LOW);
}

/* random_block for a row of the micro-batch, with a different first counter word in each lane. */
INLINE void mask_blocks(const Dropout *dropout, uint32_t row, uint32_t head, Words first, Words blocks[4])
{
    uint32_t k0 = (uint32_t)dropout->key, k1 = (uint32_t)(dropout->key >> 32);
    blocks[0] = first;
    blocks[1] = words_splat(dropout->site << 16 | head);
    blocks[2] = words_splat(dropout->header->first_row + row);
    blocks[3] = words_splat(dropout->header->step);
    UNROLLED
    for (int round = 0; round < PHILOX_ROUNDS; round++) {
        Words high0, low0, high1, low1;
        words_multiply(blocks[0], PHILOX_MULTIPLIER_0, &high0, &low0);
        words_multiply(blocks[2], PHILOX_MULTIPLIER_1, &high1, &low1);
        blocks[0] = high1 ^ blocks[1] ^ k0;
        blocks[1] = low1;
        blocks[2] = high0 ^ blocks[3] ^ k1;
        blocks[3] = low0;
        k0 += PHILOX_KEY_STEP_0;
        k1 += PHILOX_KEY_STEP_1;
    }
}

/* A byte for each feature of one token. `bytes` has room for `width` rounded up to MASK_FEATURE_RUN. */
INLINE void mask_features(const Dropout *dropout, uint32_t row, uint32_t column, int width, uint8_t *bytes)
{
    /* Groups are assigned to lanes in the order that the transposition undoes. */
    const Words lanes = (Words)LANE_NUMBERS, groups = lanes % 4 * (LANES / 4) + lanes / 4;
    for (int feature = 0; feature < width; feature += MASK_FEATURE_RUN) {
        Words blocks[4];
        mask_blocks(dropout, row, 0, column << 16 | (groups + (uint32_t)feature / 16), blocks);
        words_transpose_quads(blocks);
        UNROLLED
        for (int i = 0; i < 4; i++)
            words_store(bytes + feature + i * sizeof(Words), blocks[i]);
    }
}

/* One tile of attention, which starts at multiples of MASK_TILE. Counting from there, the pair (q, k) gets byte k / 8
 * of words[k % 8 * stride + q]. */
INLINE void mask_attention(const Dropout *dropout, uint32_t row, uint32_t head, uint32_t query, uint32_t key,
                           uint32_t *words, int64_t stride)
{
    enum { RUN = LANES < MASK_STRIDE ? LANES : MASK_STRIDE };
    for (uint32_t call = 0; call < MASK_STRIDE * MASK_STRIDE; call += LANES) {
        const Words calls = (Words)LANE_NUMBERS + call;
        Words blocks[4];
        mask_blocks(dropout, row, head, (query + calls % MASK_STRIDE) << 16 | (key + calls / MASK_STRIDE), blocks);
        uint32_t *to = words + call / MASK_STRIDE * stride + call % MASK_STRIDE;
        UNROLLED
        for (int64_t word = 0; word < 4; word++) {
            UNROLLED
            for (int64_t run = 0; run < LANES / RUN; run++)
                memcpy(to + run * stride + word * MASK_STRIDE, (uint32_t *)&blocks[word] + run * RUN, RUN * sizeof *to);
        }
    }
}

/* The same for LANES queries at any positions, so each needs its own Philox calls. */
INLINE void mask_attention_at(const Dropout *dropout, uint32_t row, uint32_t head, Words queries, uint32_t key,
                              uint32_t *words, int64_t stride)
{
    const Words places = queries % MASK_TILE / MASK_STRIDE, lattices = queries - places * MASK_STRIDE;
    for (uint32_t k = 0; k < MASK_STRIDE; k++) {
        Words blocks[4], own = {0};
        mask_blocks(dropout, row, head, lattices << 16 | (key + k), blocks);
        UNROLLED
        for (uint32_t word = 0; word < 4; word++)
            own |= blocks[word] & (Words)(places == word);
        words_store(words + k * stride, own);
    }
}

/* What dropout multiplies each lane by, given its byte. */
INLINE Vector mask_factors(Words bytes, uint32_t threshold, float scale)
{
    return vector_keep((Integers)bytes > (int32_t)threshold - 1, vector_splat(scale));
}

#endif
