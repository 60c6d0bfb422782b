/* gemm.c: cutting a product into blocks that fit the caches.
 *
 * Each task owns a rectangle of the result and packs its own operands, so threads share nothing and never wait. Depth
 * is cut by its length alone and never between threads, so an element's sum is the same however the rectangles fall. */
#include "kernels/cpu/simd/gemm.h"

enum {
    /* A right block takes half of a second-level cache: 512 KiB beside AVX2, and 1 MiB or more beside AVX-512. */
    BLOCK_DEPTH_WORDS = LANES == 16 ? 384 : 256,
    BLOCK_COLUMNS = BLOCK_DEPTH_WORDS,
    /* Of a transposed left operand, so that whole cache lines of it are used. Any other is packed a panel at a time. */
    BLOCK_ROWS = 48,
    /* Bounds the fp32 partial sums that a task keeps for a bf16 result. */
    MAX_TASK_ROWS = 2064,
    /* Packing an element takes about as long as this many multiply-adds. */
    PACKING_COST = LANES,
};

typedef struct {
    Gemm gemm;
    bool pairs;
    int64_t row_parts, column_parts;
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

/* The rectangles with which the busiest thread finishes soonest. */
static void choose_parts(Job *job, int threads)
{
    const Gemm *gemm = &job->gemm;
    const int64_t first_rows = divide_up(gemm->rows, MAX_TASK_ROWS);
    const int64_t first_columns = divide_up(gemm->columns, BLOCK_COLUMNS);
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

static int64_t left_block_words(void)
{
    return packed_words(BLOCK_ROWS, BLOCK_DEPTH_WORDS, false);
}

static int64_t right_block_words(void)
{
    return packed_words(BLOCK_COLUMNS, BLOCK_DEPTH_WORDS, false);
}

static void multiply_rectangle(const void *context, int64_t task, void *scratch)
{
    const Job *job = context;
    const Gemm *gemm = &job->gemm;
    const int64_t row_part = task / job->column_parts, column_part = task % job->column_parts;
    const int64_t top = part_start(gemm->rows, TILE_ROWS, job->row_parts, row_part);
    const int64_t first = part_start(gemm->columns, TILE_COLUMNS, job->column_parts, column_part);
    const int rows = (int)(part_start(gemm->rows, TILE_ROWS, job->row_parts, row_part + 1) - top);
    const int columns = (int)(part_start(gemm->columns, TILE_COLUMNS, job->column_parts, column_part + 1) - first);

    const int block_rows = gemm->left.transposed ? BLOCK_ROWS : TILE_ROWS;
    uint32_t *left_words = scratch, *right_words = left_words + left_block_words();
    const Matrix result = matrix_from(gemm->result, top, first);
    const Matrix partial = result.half ? matrix_of(right_words + right_block_words(), BLOCK_COLUMNS, false) : result;
    for (int64_t k = 0; k < gemm->depth; k += job->block_depth) {
        const int depth = (int)min_i64(job->block_depth, gemm->depth - k);
        const Matrix from = k == 0 ? matrix_from(gemm->addend, top, first) : partial;
        const Matrix to = k + depth == gemm->depth ? result : partial;
        const Packed right = pack_right(right_words, matrix_from(gemm->right, first, k), columns, depth, job->pairs);
        for (int row = 0; row < rows; row += block_rows) {
            const int lines = (int)min_i64(block_rows, rows - row);
            const Packed left = pack_left(left_words, matrix_from(gemm->left, top + row, k), lines, depth, job->pairs);
            const bool is_last = row + lines == rows;
            const int next_row = is_last ? 0 : row + lines;
            const int64_t next_k = is_last ? k + depth : k;
            const Upcoming next =
                upcoming_of(matrix_from(gemm->left, top + next_row, next_k), (int)min_i64(block_rows, rows - next_row),
                            (int)min_i64(job->block_depth, gemm->depth - next_k));
            multiply_packed(&left, &right, matrix_from(from, row, 0), matrix_from(to, row, 0), &next);
        }
    }
}

void gemm_run(Cpu *cpu, const Gemm *gemm)
{
    if (gemm->rows == 0 || gemm->columns == 0 || gemm->depth == 0)
        return;
    Job job = {.gemm = *gemm, .pairs = cpu->pairs};
    const int64_t per_word = job.pairs ? 2 : 1, blocks = divide_up(gemm->depth, BLOCK_DEPTH_WORDS * per_word);
    job.block_depth = (int)largest_part(gemm->depth, LANES * per_word, blocks);
    choose_parts(&job, pool_threads(cpu->pool));
    const int64_t partial_rows = gemm->result.half ? largest_part(gemm->rows, TILE_ROWS, job.row_parts) : 0;
    const int64_t words = left_block_words() + right_block_words() + partial_rows * BLOCK_COLUMNS;
    cpu_run(cpu, job.row_parts * job.column_parts, multiply_rectangle, &job, words * (int64_t)sizeof(uint32_t));
}
