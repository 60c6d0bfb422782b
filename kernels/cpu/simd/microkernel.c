/* microkernel.c: the GEMM microkernel, where nearly all of a step's time goes, and the loop that runs it over a
 * result. */
#include "kernels/cpu/simd/microkernel.h"

#include "kernels/cpu/backend.h"

/* Tiles come in three heights, so that the last rows of a result waste little. */
enum { ROW_STEP = TILE_ROWS / 3, MAX_PREFETCHES = 2 * LANES };
/* AVX2 does only twelve multiply-adds per iteration, so the loop counter's cost is measurable. */
#if LANES == 8
#define ALONG_DEPTH UNROLLED
#else
#define ALONG_DEPTH _Pragma("GCC unroll 1")
#endif

typedef struct {
    const uint32_t *left, *right;
    int depth_words;
    int rows, columns; /* that lie inside the result */
    Matrix addend, result;
} Tile;

INLINE void store_columns(const Tile *tile, const float *sums, int columns, bool bf16)
{
    const Matrix addend = tile->addend, result = tile->result;
    for (int i = 0, rows = tile->rows; i < rows; i++) {
        UNROLLED
        for (int j = 0; j < TILE_COLUMNS; j += LANES) {
            if (j >= columns)
                continue;
            Vector sum = vector_load(sums + i * TILE_COLUMNS + j);
            if (addend.data)
                sum += tensor_load(addend.data, i * addend.stride + j, columns - j, addend.bf16);
            tensor_store(result.data, i * result.stride + j, sum, columns - j, bf16);
        }
    }
}

/* The slow path of finish_tile, for partial tiles and bf16, with the same arithmetic. `tile` is passed by value so that
 * the caller's copy stays in registers. */
static __attribute__((noinline)) void store_tile(Tile tile, const float *sums)
{
    if (tile.columns == TILE_COLUMNS && tile.result.bf16)
        store_columns(&tile, sums, TILE_COLUMNS, true);
    else
        store_columns(&tile, sums, tile.columns, tile.result.bf16);
}

INLINE void finish_tile(const Tile *tile, int rows, Vector sums[TILE_ROWS][2])
{
    const bool direct = tile->rows == rows && tile->columns == TILE_COLUMNS && !tile->result.bf16 && !tile->addend.bf16;
    if (direct && tile->addend.data) {
        const float *from = tile->addend.data;
        UNROLLED
        for (int i = 0; i < rows; i++, from += tile->addend.stride) {
            sums[i][0] += vector_load(from);
            sums[i][1] += vector_load(from + LANES);
        }
    }
    _Alignas(Vector) float spilled[TILE_ROWS * TILE_COLUMNS];
    float *to = direct ? tile->result.data : spilled;
    const int64_t stride = direct ? tile->result.stride : TILE_COLUMNS;
    UNROLLED
    for (int i = 0; i < rows; i++, to += stride) {
        vector_store(to, sums[i][0]);
        vector_store(to + LANES, sums[i][1]);
    }
    if (!direct)
        store_tile(*tile, spilled);
}

INLINE Vector multiply_add(Words a, Words b, Vector sum, bool bf16_dot)
{
    return bf16_dot ? vector_dot_pairs(a, b, sum) : vector_accumulate((Vector)a, (Vector)b, sum);
}

INLINE void compute_tile(const Tile *tile, int rows, bool transposed, bool bf16_dot)
{
    Vector sums[TILE_ROWS][2];
    UNROLLED
    for (int i = 0; i < rows; i++)
        sums[i][0] = sums[i][1] = (Vector){0};
    const uint32_t *left = tile->left, *right = tile->right;
    for (int word = 0; word < tile->depth_words; word += LANES, left += TILE_ROWS * LANES) {
        ALONG_DEPTH
        for (int k = 0; k < LANES; k++, right += TILE_COLUMNS) {
            const Words first = words_load(right), second = words_load(right + LANES);
            UNROLLED
            for (int i = 0; i < rows; i++) {
                const Words factor = words_splat(left[transposed ? k * TILE_ROWS + i : i * LANES + k]);
                sums[i][0] = multiply_add(factor, first, sums[i][0], bf16_dot);
                sums[i][1] = multiply_add(factor, second, sums[i][1], bf16_dot);
            }
        }
    }
    finish_tile(tile, rows, sums);
}

/* Prefetches the range a few cache lines at a time. More at once would stall the processor as a miss does. */
typedef struct {
    PrefetchRange rest;
    int offset, lines_per_tile;
} Prefetcher;

static Prefetcher prefetcher_create(const PrefetchRange *prefetch, int64_t tiles)
{
    if (!prefetch)
        return (Prefetcher){0};
    Prefetcher prefetcher = {*prefetch, 0, 0};
    const int lead = (int)((uintptr_t)prefetch->start % CACHE_LINE_BYTES);
    prefetcher.rest.start -= lead;
    prefetcher.rest.run_bytes += lead;
    const int64_t lines = prefetch->runs * divide_up(prefetcher.rest.run_bytes, CACHE_LINE_BYTES);
    prefetcher.lines_per_tile = (int)min_i64(divide_up(lines, tiles), MAX_PREFETCHES);
    return prefetcher;
}

INLINE void prefetcher_advance(Prefetcher *prefetcher)
{
    PrefetchRange *rest = &prefetcher->rest;
    for (int i = 0; i < prefetcher->lines_per_tile && rest->runs > 0; i++) {
        __builtin_prefetch(rest->start + prefetcher->offset, 0, 2);
        prefetcher->offset += CACHE_LINE_BYTES;
        if (prefetcher->offset >= rest->run_bytes) {
            prefetcher->offset = 0;
            rest->start += rest->stride_bytes;
            rest->runs--;
        }
    }
}

/* Computing the tile takes long enough to hide the latency of fetching its part of the result. */
INLINE void prefetch_result(const Tile *tile, int rows)
{
    const char *row = tile->result.data;
    const int64_t stride_bytes = tile->result.stride * (tile->result.bf16 ? 2 : 4);
    UNROLLED
    for (int i = 0; i < rows; i++, row += stride_bytes) {
        __builtin_prefetch(row, 1);
        if (TILE_COLUMNS * sizeof(float) > CACHE_LINE_BYTES && !tile->result.bf16)
            __builtin_prefetch(row + CACHE_LINE_BYTES, 1);
    }
}

/* A left panel stays in L1 while the right panels stream from L2. `tile` is the first in a row of tiles that spans
 * `columns` columns. */
INLINE void compute_row(Tile tile, int columns, Prefetcher *prefetcher, int rows, bool transposed, bool bf16_dot)
{
    for (; columns > 0; columns -= TILE_COLUMNS) {
        tile.columns = (int)min_i64(TILE_COLUMNS, columns);
        if (prefetcher) {
            prefetch_result(&tile, rows);
            prefetcher_advance(prefetcher);
        }
        compute_tile(&tile, rows, transposed, bf16_dot);
        tile.right += (int64_t)TILE_COLUMNS * tile.depth_words;
        if (tile.addend.data)
            tile.addend.data = tensor_at(tile.addend.data, TILE_COLUMNS, tile.addend.bf16);
        tile.result.data = tensor_at(tile.result.data, TILE_COLUMNS, tile.result.bf16);
    }
}

INLINE void compute_any_height(const Tile *tile, int columns, Prefetcher *prefetcher, bool transposed, bool bf16_dot)
{
    if (tile->rows > 2 * ROW_STEP)
        compute_row(*tile, columns, prefetcher, TILE_ROWS, transposed, bf16_dot);
    else if (tile->rows > ROW_STEP)
        compute_row(*tile, columns, prefetcher, 2 * ROW_STEP, transposed, bf16_dot);
    else
        compute_row(*tile, columns, prefetcher, ROW_STEP, transposed, bf16_dot);
}

static void compute_any_format(const Tile *tile, int columns, Prefetcher *prefetcher, bool transposed, bool bf16_dot)
{
    if (HAS_BF16_DOT && bf16_dot && transposed)
        compute_any_height(tile, columns, prefetcher, true, true);
    else if (HAS_BF16_DOT && bf16_dot)
        compute_any_height(tile, columns, prefetcher, false, true);
    else if (transposed)
        compute_any_height(tile, columns, prefetcher, true, false);
    else
        compute_any_height(tile, columns, prefetcher, false, false);
}

void multiply_packed(const Packed *left, const Packed *right, Matrix addend, Matrix result,
                     const PrefetchRange *prefetch)
{
    const int64_t tiles = divide_up(left->lines, TILE_ROWS) * divide_up(right->lines, TILE_COLUMNS);
    Prefetcher prefetcher = prefetcher_create(prefetch, tiles);
    Tile tile = {.right = right->words, .depth_words = left->depth_words, .addend = addend, .result = result};
    for (int row = 0; row < left->lines; row += TILE_ROWS) {
        tile.left = left->words + row / TILE_ROWS * left_panel_words(tile.depth_words);
        tile.rows = (int)min_i64(TILE_ROWS, left->lines - row);
        tile.addend.data = matrix_from(addend, row, 0).data;
        tile.result.data = matrix_from(result, row, 0).data;
        compute_any_format(&tile, right->lines, prefetch ? &prefetcher : NULL, left->transposed, left->bf16_dot);
    }
}
