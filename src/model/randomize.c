/* randomize.c: the parameters' initial values, drawn a piece at a time so that no second copy of a table is held. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "model/parameters.h"
#include "util/memory.h"
#include "util/pool.h"

enum { DRAWS_PER_TASK = 1 << 13, PIECE_ELEMENTS = 1 << 19 };

typedef struct {
    float *values;        /* PIECE_ELEMENTS */
    int64_t first, count; /* the piece's place in its tensor */
    uint64_t key, name_hash;
    float std, cutoff;
} Draw;

/* The Box-Muller transform: four normal values per Philox call. */
static void draw_four(const Draw *draw, int64_t group, uint32_t attempt, float values[4])
{
    const RandomBlock block = random_block(draw->key, (uint32_t)group, (uint32_t)(group >> 32) + (attempt << 16),
                                           (uint32_t)draw->name_hash, (uint32_t)(draw->name_hash >> 32));
    for (int j = 0; j < 4; j += 2) {
        const float radius = draw->std * sqrtf(-2 * logf((float)((block.word[j] >> 8) + 1) * 0x1p-24f));
        const float angle = (float)(block.word[j + 1] >> 8) * (float)(2 * M_PI * 0x1p-24);
        values[j] = radius * cosf(angle);
        values[j + 1] = radius * sinf(angle);
    }
}

/* A value beyond the cutoff is drawn again. */
static void draw_normals(void *context, int64_t task, int thread)
{
    (void)thread;
    const Draw *draw = context;
    const int64_t end = min_i64((task + 1) * DRAWS_PER_TASK, draw->count);
    for (int64_t i = task * DRAWS_PER_TASK; i < end; i += 4) {
        const int64_t group = (draw->first + i) / 4;
        draw_four(draw, group, 0, draw->values + i);
        for (int j = 0; j < 4 && draw->cutoff > 0; j++) {
            for (uint32_t attempt = 1; fabsf(draw->values[i + j]) > draw->cutoff * draw->std; attempt++) {
                float again[4];
                draw_four(draw, group, attempt, again);
                draw->values[i + j] = again[j];
            }
        }
    }
}

static void fill_piece(Pool *pool, const Tensor *tensor, Draw *draw)
{
    if (tensor->role == TENSOR_MATRIX)
        pool_run(pool, divide_up(draw->count, DRAWS_PER_TASK), draw_normals, draw);
    else
        for (int64_t i = 0; i < draw->count; i++)
            draw->values[i] = tensor->role == TENSOR_NORM_WEIGHT ? 1 : 0;
    const int64_t zeros = (int64_t)tensor->zero_row * tensor->columns - draw->first;
    for (int64_t i = max_i64(zeros, 0); i < min_i64(zeros + tensor->columns, draw->count); i++)
        draw->values[i] = 0;
}

void parameters_randomize(const Parameters *parameters, const bool *chosen, uint64_t seed, double std, int threads)
{
    Pool *pool = pool_create(threads);
    Draw draw = {.values = memory_allocate(PIECE_ELEMENTS, sizeof(float)),
                 .key = random_key(seed, RANDOM_WEIGHTS),
                 .cutoff = parameters->cutoff};
    for (int i = 0; i < parameters->tensor_count; i++) {
        const Tensor *tensor = &parameters->tensors[i];
        if (chosen && !chosen[i])
            continue;
        draw.name_hash = XXH64(tensor->name, strlen(tensor->name), 0);
        draw.std = tensor->std > 0 ? tensor->std : (float)std;
        for (draw.first = 0; draw.first < tensor_elements(tensor); draw.first += PIECE_ELEMENTS) {
            draw.count = min_i64(tensor_elements(tensor) - draw.first, PIECE_ELEMENTS);
            fill_piece(pool, tensor, &draw);
            parameters_write_part(parameters, STORE_MASTER, tensor, draw.first, draw.count, draw.values);
        }
    }
    free(draw.values);
    pool_destroy(pool);
}
