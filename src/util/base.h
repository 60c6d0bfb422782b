/* base.h: the small arithmetic that everything needs. Compiles as C and as CUDA. */
#ifndef PRETRAIN_UTIL_BASE_H
#define PRETRAIN_UTIL_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A function that the host and the GPU share, so that both compute the same thing from one source. */
#ifdef __CUDACC__
#define PORTABLE static __host__ __device__ __forceinline__
#else
#define PORTABLE static inline
#endif

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

PORTABLE int64_t min_i64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

PORTABLE int64_t max_i64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

PORTABLE int64_t divide_up(int64_t value, int64_t unit)
{
    return (value + unit - 1) / unit;
}

PORTABLE int64_t round_up(int64_t value, int64_t unit)
{
    return divide_up(value, unit) * unit;
}

#endif
