/* roofline.c: times a copy and a GEMM of square matrices. Their size doubles until a call takes so long that caches and
 * launch overhead no longer distort it, so one method suits a laptop and an H100. The values are random, because a card
 * multiplies zeros faster than real data. */
#include "device/roofline.h"

#include <stdlib.h>

#include "util/memory.h"

enum { FIRST_SIDE = 128, LAST_SIDE = 8192, RANDOM_ROWS = 16, REPEATS = 5 };
static const double LONG_ENOUGH_SECONDS = 0.02;

typedef struct {
    int32_t side;
    void *x, *weight, *y;
    int32_t *indices;
} Matrices;

static void fill(Backend *backend, const Matrices *matrices)
{
    const int32_t side = matrices->side, count = RANDOM_ROWS * side;
    float *values = memory_allocate(count, sizeof *values);
    int32_t *indices = memory_allocate(side, sizeof *indices);
    RandomStream stream = random_stream(0, RANDOM_WEIGHTS, 0, 0);
    for (int32_t i = 0; i < count; i++)
        values[i] = (float)(random_uniform(&stream) - 0.5);
    for (int32_t i = 0; i < side; i++)
        indices[i] = i % RANDOM_ROWS;
    backend->runtime.upload(backend, matrices->x, values, count * (int64_t)sizeof *values);
    backend->runtime.upload(backend, matrices->indices, indices, side * (int64_t)sizeof *indices);
    backend->ops.convert(backend, matrices->y, matrices->x, count);
    backend->ops.gather(backend, &(GatherOp){side, side, matrices->y, matrices->indices, .y = matrices->x});
    backend->ops.gather(backend, &(GatherOp){side, side, matrices->y, matrices->indices, .y = matrices->weight});
    for (int32_t i = 0; i < side; i++)
        indices[i] = i;
    backend->runtime.upload(backend, matrices->indices, indices, side * (int64_t)sizeof *indices);
    free(indices);
    free(values);
}

/* The fastest of several calls. They are queued together, so that all but the first find the device busy. */
static bool time_best(Backend *backend, const Matrices *matrices, bool multiplies, double *best_seconds, Error *error)
{
    const int32_t side = matrices->side;
    double seconds[REPEATS] = {0};
    for (int i = 0; i < REPEATS; i++) {
        backend->runtime.timer_start(backend);
        if (multiplies)
            backend->ops.linear(backend,
                                &(LinearOp){side, side, side, matrices->x, matrices->weight, .y = matrices->y});
        else
            backend->ops.gather(backend, &(GatherOp){side, side, matrices->x, matrices->indices, .y = matrices->y});
        backend->runtime.timer_stop(backend, &seconds[i]);
    }
    if (!backend->runtime.wait(backend, error))
        return false;
    *best_seconds = seconds[0];
    for (int i = 1; i < REPEATS; i++)
        *best_seconds = fmin(*best_seconds, seconds[i]);
    return true;
}

static bool measure(Backend *backend, bool copies, Roofline *roofline, Error *error)
{
    double copy_seconds = copies ? 0 : INFINITY, gemm_seconds = 0;
    bool ok = true;
    for (int32_t side = FIRST_SIDE; ok && side <= LAST_SIDE && fmin(copy_seconds, gemm_seconds) < LONG_ENOUGH_SECONDS;
         side *= 2) {
        const int64_t square_bytes = (int64_t)side * side * precision_bytes(backend->precision);
        char *memory = backend->runtime.allocate(backend, 3 * square_bytes + side * (int64_t)sizeof(int32_t), error);
        if (!memory)
            return false;
        const Matrices matrices = {side, memory, memory + square_bytes, memory + 2 * square_bytes,
                                   (int32_t *)(memory + 3 * square_bytes)};
        fill(backend, &matrices);
        if (copy_seconds < LONG_ENOUGH_SECONDS) {
            ok = time_best(backend, &matrices, false, &copy_seconds, error);
            roofline->bytes_per_s = 2 * (double)square_bytes / copy_seconds;
        }
        if (ok && gemm_seconds < LONG_ENOUGH_SECONDS) {
            ok = time_best(backend, &matrices, true, &gemm_seconds, error);
            roofline->flops_per_s = 2.0 * side * side * side / gemm_seconds;
        }
        backend->runtime.release(backend, memory);
    }
    return ok;
}

bool roofline_measure(Backend *backend, Roofline *roofline, Error *error)
{
    return measure(backend, true, roofline, error);
}

bool roofline_measure_gemm(Backend *backend, Roofline *roofline, Error *error)
{
    return measure(backend, false, roofline, error);
}
