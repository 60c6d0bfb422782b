/* gemm.c: splitting a matmul into blocks that fit the caches.
 *
 * Each task owns a rectangle of the result and packs its own operands, so threads share nothing and never wait. The
 * blocking of the depth (K) depends only on its length, and K is never split across threads, so results do not depend
 * on how the rectangles are chosen. */
#include "kernels/cpu/simd/gemm.h"

enum {
    /* A block of the right operand stays in L2: 512 KiB on AVX2 processors, and 1 MiB or more on AVX-512 ones. */
    BLOCK_DEPTH_WORDS = LANES == 16 ? 384 : 256,
    BLOCK_COLUMNS = LANES == 16 ? 384 : 128,
    /* Rows packed at once from a transposed left operand, so that whole cache lines are used. An untransposed one is
     * packed a panel at a time. */
    BLOCK_ROWS = 48,
    /* A task rereads its left strip and its result for each block. With more rows they would spill to a slower
     * cache. */
    MAX_TASK_ROWS = 516,
    /* Bounds the fp32 partial sums that a task keeps for a bf16 result. */
    MAX_TASK_COLUMNS = 1536,
    /* Packing an element takes about as long as this many multiply-adds. */
    PACKING_COST = LANES,
};

typedef struct {
    Gemm gemm;
    bool bf16_dot;
    int64_t row_parts, column_parts;
    int64_t partial_stride;
    int block_depth;
} Job;

/* Where part `part` starts when `size` is cut into nearly equal runs of whole units. */
static int64_t part_start(int64_t size, int64_t unit, int64_t parts, int64_t part)
{
    return min_i64(divide_up(size, unit) * part / parts * unit, size);
}

static int64_t largest_part(int64_t size, int64_t unit, int64_t parts)
{
    return divide_up(divide_up(size, unit), parts) * unit;
}

/* The block size that splits `size` into the fewest nearly equal blocks of at most `limit`. */
static int block_size(int64_t size, int64_t unit, int64_t limit)
{
    return (int)largest_part(size, unit, max_i64(divide_up(size, limit), 1));
}

/* Chooses the split into rectangles that minimises the busiest thread's work. */
static void choose_parts(Job *job, int threads)
{
    const Gemm *gemm = &job->gemm;
    const int64_t first_rows = divide_up(gemm->rows, MAX_TASK_ROWS);
    const int64_t first_columns = divide_up(gemm->columns, MAX_TASK_COLUMNS);
    const int64_t last_rows = min_i64(first_rows + threads - 1, divide_up(gemm->rows, TILE_ROWS));
    const int64_t last_columns = min_i64(first_columns + threads - 1, divide_up(gemm->columns, TILE_COLUMNS));
    int64_t best = INT64_MAX;
    job->row_parts = first_rows;
    job->column_parts = first_columns;
    for (int64_t row_parts = first_rows; row_parts <= last_rows; row_parts++) {
        const int64_t rows = largest_part(gemm->rows, TILE_ROWS, row_parts);
        for (int64_t column_parts = first_columns; column_parts <= last_columns; column_parts++) {
            if (row_parts * column_parts > 2 * (first_rows * first_columns + threads))
                break;
            const int64_t columns = largest_part(gemm->columns, TILE_COLUMNS, column_parts);
            const int64_t cost =
                divide_up(row_parts * column_parts, threads) * (rows * columns + PACKING_COST * (rows + columns));
            if (cost < best) {
                best = cost;
                job->row_parts = row_parts;
                job->column_parts = column_parts;
            }
        }
    }
}

static int64_t left_strip_words(void)
{
    return packed_words(MAX_TASK_ROWS, BLOCK_DEPTH_WORDS, false);
}

static int64_t right_block_words(void)
{
    return packed_words(BLOCK_COLUMNS, BLOCK_DEPTH_WORDS, false);
}

/* Packs the left strip piece by piece, and multiplies each piece while it is still in the cache. */
static Packed pack_and_multiply(uint32_t *words, Matrix source, int rows, int depth, const Packed *right, Matrix from,
                                Matrix to)
{
    const int piece_rows = source.transposed ? BLOCK_ROWS : TILE_ROWS;
    for (int row = 0; row < rows; row += piece_rows) {
        const int lines = (int)min_i64(piece_rows, rows - row), next_row = row + lines;
        const Packed piece = pack_left(words + row / TILE_ROWS * left_panel_words(right->depth_words),
                                       matrix_from(source, row, 0), lines, depth, right->bf16_dot);
        const PrefetchRange next =
            prefetch_range(matrix_from(source, next_row, 0), (int)min_i64(piece_rows, rows - next_row), depth);
        multiply_packed(&piece, right, matrix_from(from, row, 0), matrix_from(to, row, 0), &next);
    }
    return (Packed){words, rows, right->depth_words, right->bf16_dot, source.transposed};
}

/* For each block of depth, the left strip is packed once and multiplied by each right block. */
static void multiply_rectangle(const void *context, int64_t task, void *scratch)
{
    const Job *job = context;
    const Gemm *gemm = &job->gemm;
    const int64_t row_part = task / job->column_parts, column_part = task % job->column_parts;
    const int64_t top = part_start(gemm->rows, TILE_ROWS, job->row_parts, row_part);
    const int64_t first = part_start(gemm->columns, TILE_COLUMNS, job->column_parts, column_part);
    const int rows = (int)(part_start(gemm->rows, TILE_ROWS, job->row_parts, row_part + 1) - top);
    const int columns = (int)(part_start(gemm->columns, TILE_COLUMNS, job->column_parts, column_part + 1) - first);

    const int block_columns = block_size(columns, TILE_COLUMNS, BLOCK_COLUMNS);
    uint32_t *left_words = scratch, *right_words = left_words + left_strip_words();
    const Matrix result = matrix_from(gemm->result, top, first);
    const Matrix partial =
        result.bf16 ? matrix_of(right_words + right_block_words(), job->partial_stride, false) : result;
    for (int64_t k = 0; k < gemm->depth; k += job->block_depth) {
        const int depth = (int)min_i64(job->block_depth, gemm->depth - k);
        const Matrix from = k == 0 ? matrix_from(gemm->addend, top, first) : partial;
        const Matrix to = k + depth == gemm->depth ? result : partial;
        Packed left = {0};
        for (int column = 0; column < columns; column += block_columns) {
            const int lines = (int)min_i64(block_columns, columns - column);
            const Packed right =
                pack_right(right_words, matrix_from(gemm->right, first + column, k), lines, depth, job->bf16_dot);
            if (column == 0) {
                left = pack_and_multiply(left_words, matrix_from(gemm->left, top, k), rows, depth, &right, from, to);
                continue;
            }
            const bool is_last = column + lines == columns;
            const int next_column = is_last ? 0 : column + lines;
            const int64_t next_k = is_last ? k + depth : k;
            const PrefetchRange next = prefetch_range(matrix_from(gemm->right, first + next_column, next_k),
                                                      (int)min_i64(block_columns, columns - next_column),
                                                      (int)min_i64(job->block_depth, gemm->depth - next_k));
            multiply_packed(&left, &right, matrix_from(from, 0, column), matrix_from(to, 0, column), &next);
        }
    }
}

void gemm_run(Cpu *cpu, const Gemm *gemm)
{
    if (gemm->rows == 0 || gemm->columns == 0 || gemm->depth == 0)
        return;
    Job job = {.gemm = *gemm, .bf16_dot = cpu->bf16_dot};
    const int64_t per_word = job.bf16_dot ? 2 : 1;
    job.block_depth = block_size(gemm->depth, LANES * per_word, BLOCK_DEPTH_WORDS * per_word);
    choose_parts(&job, pool_threads(cpu->pool));
    /* One vector of padding keeps a tile's rows from mapping to the same cache sets. */
    job.partial_stride = largest_part(gemm->columns, TILE_COLUMNS, job.column_parts) + LANES;
    const bool keeps_partial = gemm->result.bf16 && gemm->depth > job.block_depth;
    const int64_t partial_rows = keeps_partial ? largest_part(gemm->rows, TILE_ROWS, job.row_parts) : 0;
    const int64_t words = left_strip_words() + right_block_words() + partial_rows * job.partial_stride;
    cpu_run(cpu, job.row_parts * job.column_parts, multiply_rectangle, &job, words * (int64_t)sizeof(uint32_t));
}
