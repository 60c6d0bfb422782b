/* product.c: the register tile, where nearly all of a step's time goes, and the loop that lays it over a result. */
#include "kernels/cpu/simd/product.h"

/* Tiles come in three heights, so that the last rows of a result waste little. */
enum { ROW_STEP = TILE_ROWS / 3 };

typedef struct {
    const uint32_t *left, *right;
    int depth_words;
    int rows, columns; /* that lie inside the result */
    Matrix addend, result;
} Tile;

/* The same sum as a whole tile's, for edges and bf16. */
static void store_tile(const Tile *tile, const float *sums)
{
    const Matrix addend = tile->addend, result = tile->result;
    for (int i = 0; i < tile->rows; i++) {
        for (int j = 0; j < tile->columns; j += LANES) {
            Vector sum = vector_load(sums + i * TILE_COLUMNS + j);
            if (addend.data)
                sum += tensor_load(addend.data, i * addend.stride + j, tile->columns - j, addend.half);
            tensor_store(result.data, i * result.stride + j, sum, tile->columns - j, result.half);
        }
    }
}

INLINE void finish_tile(const Tile *tile, int rows, Vector sums[TILE_ROWS][2])
{
    const bool direct = tile->rows == rows && tile->columns == TILE_COLUMNS && !tile->result.half && !tile->addend.half;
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
        store_tile(tile, spilled);
}

INLINE Vector multiply_add(Words a, Words b, Vector sum, bool pairs)
{
    return pairs ? vector_dot_pairs(a, b, sum) : vector_fma((Vector)a, (Vector)b, sum);
}

INLINE void compute_tile(const Tile *tile, int rows, bool transposed, bool pairs)
{
    Vector sums[TILE_ROWS][2];
    UNROLLED
    for (int i = 0; i < rows; i++)
        sums[i][0] = sums[i][1] = (Vector){0};
    const uint32_t *left = tile->left, *right = tile->right;
    for (int word = 0; word < tile->depth_words; word += LANES, left += TILE_ROWS * LANES) {
        UNROLLED
        for (int k = 0; k < LANES; k++, right += TILE_COLUMNS) {
            const Words first = words_load(right), second = words_load(right + LANES);
            UNROLLED
            for (int i = 0; i < rows; i++) {
                const Words factor = words_splat(left[transposed ? k * TILE_ROWS + i : i * LANES + k]);
                sums[i][0] = multiply_add(factor, first, sums[i][0], pairs);
                sums[i][1] = multiply_add(factor, second, sums[i][1], pairs);
            }
        }
    }
    finish_tile(tile, rows, sums);
}

INLINE void compute_any_height(const Tile *tile, bool transposed, bool pairs)
{
    if (tile->rows > 2 * ROW_STEP)
        compute_tile(tile, TILE_ROWS, transposed, pairs);
    else if (tile->rows > ROW_STEP)
        compute_tile(tile, 2 * ROW_STEP, transposed, pairs);
    else
        compute_tile(tile, ROW_STEP, transposed, pairs);
}

static void compute_any_format(const Tile *tile, bool transposed, bool pairs)
{
    if (CAN_PAIR && pairs && transposed)
        compute_any_height(tile, true, true);
    else if (CAN_PAIR && pairs)
        compute_any_height(tile, false, true);
    else if (transposed)
        compute_any_height(tile, true, false);
    else
        compute_any_height(tile, false, false);
}

/* A left panel stays in the first-level cache while the right ones stream past it from the second. */
void multiply_packed(const Packed *left, const Packed *right, Matrix addend, Matrix result)
{
    Tile tile = {.depth_words = left->depth_words};
    for (int row = 0; row < left->lines; row += TILE_ROWS) {
        tile.left = left->words + row / TILE_ROWS * left_panel_words(tile.depth_words);
        tile.rows = (int)min_i64(TILE_ROWS, left->lines - row);
        for (int column = 0; column < right->lines; column += TILE_COLUMNS) {
            tile.right = right->words + (int64_t)column * tile.depth_words;
            tile.columns = (int)min_i64(TILE_COLUMNS, right->lines - column);
            tile.addend = matrix_from(addend, row, column);
            tile.result = matrix_from(result, row, column);
            compute_any_format(&tile, left->transposed, left->pairs);
        }
    }
}
