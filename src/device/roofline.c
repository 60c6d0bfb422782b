/* roofline.c: times a copy and a product of square matrices. The side doubles until the call takes long enough that
 * neither caches nor launches flatter it, so one method serves a laptop and an H100. The values are random, because a
 * card multiplies zeros faster than real data. */
#include "device/roofline.h"

#include <stdlib.h>

#include "util/memory.h"

enum { FIRST_SIDE = 128, LAST_SIDE = 8192, RANDOM_ROWS = 16, REPEATS = 5 };
static const double LONG_ENOUGH_SECONDS = 0.02;

typedef struct {
    int32_t side;
    void *x, *weight, *y;
    int32_t *indices;
} Squares;

static void fill(Backend *backend, const Squares *squares)
{
    const int32_t side = squares->side, count = RANDOM_ROWS * side;
    float *values = memory_allocate(count, sizeof *values);
    int32_t *indices = memory_allocate(side, sizeof *indices);
    RandomStream stream = random_stream(0, RANDOM_WEIGHTS, 0, 0);
    for (int32_t i = 0; i < count; i++)
        values[i] = (float)(random_uniform(&stream) - 0.5);
    for (int32_t i = 0; i < side; i++)
        indices[i] = i % RANDOM_ROWS;
    backend->runtime.upload(backend, squares->x, values, count * (int64_t)sizeof *values);
    backend->runtime.upload(backend, squares->indices, indices, side * (int64_t)sizeof *indices);
    backend->ops.convert(backend, squares->y, squares->x, count);
    backend->ops.gather(backend, &(GatherOp){side, side, squares->y, squares->indices, squares->x});
    backend->ops.gather(backend, &(GatherOp){side, side, squares->y, squares->indices, squares->weight});
    for (int32_t i = 0; i < side; i++)
        indices[i] = i;
    backend->runtime.upload(backend, squares->indices, indices, side * (int64_t)sizeof *indices);
    free(indices);
    free(values);
}

/* The fastest of several calls. They are queued together, so that all but the first find the device busy. */
static bool time_best(Backend *backend, const Squares *squares, bool multiplies, double *best_seconds, Error *error)
{
    const int32_t side = squares->side;
    double seconds[REPEATS] = {0};
    for (int i = 0; i < REPEATS; i++) {
        backend->runtime.timer_start(backend);
        if (multiplies)
            backend->ops.linear(backend, &(LinearOp){side, side, side, squares->x, squares->weight, .y = squares->y});
        else
            backend->ops.gather(backend, &(GatherOp){side, side, squares->x, squares->indices, squares->y});
        backend->runtime.timer_stop(backend, &seconds[i]);
    }
    if (!backend->runtime.wait(backend, error))
        return false;
    *best_seconds = seconds[0];
    for (int i = 1; i < REPEATS; i++)
        *best_seconds = fmin(*best_seconds, seconds[i]);
    return true;
}

bool roofline_measure(Backend *backend, Roofline *roofline, Error *error)
{
    double copy_seconds = 0, product_seconds = 0;
    bool ok = true;
    for (int32_t side = FIRST_SIDE;
         ok && side <= LAST_SIDE && fmin(copy_seconds, product_seconds) < LONG_ENOUGH_SECONDS; side *= 2) {
        const int64_t square_bytes = (int64_t)side * side * precision_bytes(backend->precision);
        char *memory = backend->runtime.allocate(backend, 3 * square_bytes + side * (int64_t)sizeof(int32_t), error);
        if (!memory)
            return false;
        const Squares squares = {side, memory, memory + square_bytes, memory + 2 * square_bytes,
                                 (int32_t *)(memory + 3 * square_bytes)};
        fill(backend, &squares);
        if (copy_seconds < LONG_ENOUGH_SECONDS) {
            ok = time_best(backend, &squares, false, &copy_seconds, error);
            roofline->bytes_per_s = 2 * (double)square_bytes / copy_seconds;
        }
        if (ok && product_seconds < LONG_ENOUGH_SECONDS) {
            ok = time_best(backend, &squares, true, &product_seconds, error);
            roofline->flops_per_s = 2.0 * side * side * side / product_seconds;
        }
        backend->runtime.release(backend, memory);
    }
    return ok;
}
