/* microkernel.h: a single-threaded matmul on packed operands, the core of both the GEMM and attention.
 *
 * result[i, j] = the sum over k of left[i, k] right[j, k]. We call i and j lines, and k depth. A packed operand is made
 * of 32-bit words, each one float or, with `bf16_dot`, two bf16 that are neighbours in depth. It is cut into panels of
 * TILE_ROWS lines on the left and TILE_COLUMNS on the right, and padded with zeros to LANES words of depth. A tile of
 * the result is one left panel times one right panel, and is summed in registers in order of depth. */
#ifndef PRETRAIN_KERNELS_CPU_MICROKERNEL_H
#define PRETRAIN_KERNELS_CPU_MICROKERNEL_H

#include "kernels/cpu/simd/tensor.h"

#define pack_left SIMD(cpu_pack_left)
#define pack_right SIMD(cpu_pack_right)
#define multiply_packed SIMD(cpu_multiply_packed)

/* Two vectors per row: the accumulators take 12 of 16 registers, or 24 of 32. */
enum { TILE_ROWS = LANES == 16 ? 12 : 6, TILE_COLUMNS = 2 * LANES, HAS_BF16_DOT = LANES == 16 };

/* Element (i, j) is at i * stride + j, or, if transposed, at j * stride + i. */
typedef struct {
    void *data;
    int64_t stride;
    bool bf16, transposed;
} Matrix;

typedef struct {
    uint32_t *words;
    int lines, depth_words;
    bool bf16_dot;
    /* A right panel is [depth][TILE_COLUMNS]. A left one is read a word at a time, so it keeps its source's
     * orientation: [depth][TILE_ROWS] if that was transposed, and otherwise [depth / LANES][TILE_ROWS][LANES]. */
    bool transposed;
} Packed;

INLINE Matrix matrix_of(const void *data, int64_t stride, bool bf16)
{
    return (Matrix){(void *)data, stride, bf16, false};
}

INLINE Matrix matrix_transposed(Matrix matrix)
{
    matrix.transposed = !matrix.transposed;
    return matrix;
}

/* The part from element (i, j) on. NULL data stays NULL. */
INLINE Matrix matrix_from(Matrix matrix, int64_t i, int64_t j)
{
    const int64_t index = matrix.transposed ? j * matrix.stride + i : i * matrix.stride + j;
    matrix.data = matrix.data ? tensor_at(matrix.data, index, matrix.bf16) : NULL;
    return matrix;
}

INLINE int packed_depth_words(int depth, bool bf16_dot)
{
    return (int)round_up(bf16_dot ? divide_up(depth, 2) : depth, LANES);
}

/* The extra vector absorbs the excess of the last store when a panel is packed. */
INLINE int64_t left_panel_words(int depth_words)
{
    return (int64_t)depth_words * TILE_ROWS + LANES;
}

/* Enough for either side, and a whole number of cache lines. */
INLINE int64_t packed_words(int lines, int depth, bool bf16_dot)
{
    const int depth_words = packed_depth_words(depth, bf16_dot);
    const int64_t left = divide_up(lines, TILE_ROWS) * left_panel_words(depth_words);
    return round_up(max_i64(left, round_up(lines, TILE_COLUMNS) * depth_words), 16);
}

/* Memory that is to be packed next: `runs` runs of `run_bytes`, `stride_bytes` apart. */
typedef struct {
    const char *start;
    int64_t stride_bytes;
    int runs, run_bytes;
} PrefetchRange;

INLINE PrefetchRange prefetch_range(Matrix source, int lines, int depth)
{
    const int element_bytes = source.bf16 ? 2 : 4;
    return (PrefetchRange){source.data, source.stride * element_bytes, source.transposed ? depth : lines,
                           (source.transposed ? lines : depth) * element_bytes};
}

/* `source` is [lines, depth]. With `bf16_dot`, one in fp32 is rounded to bf16. */
Packed pack_left(uint32_t *words, Matrix source, int lines, int depth, bool bf16_dot);
Packed pack_right(uint32_t *words, Matrix source, int lines, int depth, bool bf16_dot);

/* result = addend + left right^T. Neither `addend` nor `result` may be transposed. The addend may have NULL data, alias
 * the result, or have a stride of 0. `prefetch`, if not NULL, is prefetched during the computation. */
void multiply_packed(const Packed *left, const Packed *right, Matrix addend, Matrix result,
                     const PrefetchRange *prefetch);

#endif
