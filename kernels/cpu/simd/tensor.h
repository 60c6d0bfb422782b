/* tensor.h: moving vectors to and from tensors that are fp32 or, with `bf16`, bf16. Nothing past `count` elements is
 * touched: such lanes read as zero, and a count of LANES or more means a whole vector. */
#ifndef PRETRAIN_KERNELS_CPU_TENSOR_H
#define PRETRAIN_KERNELS_CPU_TENSOR_H

#include "kernels/cpu/simd/vector.h"

/* Drops const as strchr does. */
INLINE void *tensor_at(const void *tensor, int64_t index, bool bf16)
{
    return (char *)tensor + index * (bf16 ? 2 : 4);
}

/* The count for a vector at `column` of a row. Widths are multiples of 8, so only 16 lanes can overhang. */
INLINE int lanes_at(int column, int width)
{
    return LANES <= 8 ? LANES : width - column;
}

INLINE Vector vector_from_bf16(Words halves)
{
    return (Vector)(halves << 16);
}

/* Out of line, to keep the edges from bloating every loop. */
static __attribute__((noinline, cold, unused)) Words load_part(const void *from, int size_bytes)
{
    Words words = {0};
    if (size_bytes > 0)
        memcpy(&words, from, (size_t)size_bytes);
    return words;
}

static __attribute__((noinline, cold, unused)) void store_part(void *to, Vector value, int count, bool bf16)
{
    for (int i = 0; i < count; i++) {
        if (bf16)
            ((uint16_t *)to)[i] = bf16_from_float(value[i]);
        else
            ((float *)to)[i] = value[i];
    }
}

INLINE Vector tensor_load(const void *tensor, int64_t index, int count, bool bf16)
{
    const void *from = tensor_at(tensor, index, bf16);
    if (count >= LANES)
        return bf16 ? vector_from_bf16(words_from_halves(from)) : vector_load(from);
    const Words part = load_part(from, count * (bf16 ? 2 : 4));
    return bf16 ? vector_from_bf16(words_from_halves(&part)) : (Vector)part;
}

/* Returns the value as stored, that is, rounded. */
INLINE Vector tensor_store(void *tensor, int64_t index, Vector value, int count, bool bf16)
{
    void *to = tensor_at(tensor, index, bf16);
    if (count < LANES) {
        store_part(to, value, count, bf16);
    } else if (bf16) {
        const Halves halves = __builtin_convertvector(vector_to_bf16(value), Halves);
        memcpy(to, &halves, sizeof halves);
    } else {
        vector_store(to, value);
    }
    return bf16 ? vector_from_bf16(vector_to_bf16(value)) : value;
}

INLINE Vector floats_load(const float *from, int count)
{
    return tensor_load(from, 0, count, false);
}

INLINE void floats_store(float *to, Vector value, int count)
{
    tensor_store(to, 0, value, count, false);
}

INLINE void floats_add(float *to, Vector value, int count)
{
    floats_store(to, floats_load(to, count) + value, count);
}

#endif
