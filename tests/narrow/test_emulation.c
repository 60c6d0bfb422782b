/* test_emulation.c: the emulation rounds as the GPU arithmetic that it models does. */
#include <stdlib.h>

#include "kernels/cpu/cpu.h"
#include "tests/narrow/emulation.h"
#include "tests/ops/cases.h"
#include "util/memory.h"

static Backend *open_fp8(const Target *target, bool graphs, Error *error)
{
    (void)target;
    (void)graphs;
    Backend *backend = cpu_open(&(CpuOptions){.precision = PRECISION_BF16, .threads = 2}, error);
    if (backend)
        emulate_fp8(backend);
    return backend;
}

/* Small whole numbers, so that only the rounding of the running sum is inexact. */
static float *whole_numbers(int count, uint32_t stream_number)
{
    RandomStream stream = random_stream(1, RANDOM_WEIGHTS, stream_number, 0);
    float *values = memory_allocate(count, sizeof *values);
    for (int i = 0; i < count; i++)
        values[i] = (float)random_below(&stream, 7);
    return values;
}

static float fp16_dot(const float *a, int64_t a_step, const float *b, int64_t b_step, int count)
{
    float sum = 0;
    for (int i = 0; i < count; i++) {
        sum += a[i * a_step] * b[i * b_step];
        if (i % 8 == 7 || i == count - 1)
            sum = fp16_to_float(fp16_from_float(sum));
    }
    return sum;
}

static void fp16_sums_are_rounded_every_8_terms(void **state)
{
    (void)state;
    enum { ROWS = OPS_FP16_CHUNK_ROWS + 5, WIDTH = 328, REST = ROWS - OPS_FP16_CHUNK_ROWS, LAST = WIDTH - 1 };
    Error error = {0};
    Backend *backend = cpu_open(&(CpuOptions){.precision = PRECISION_FP32, .threads = 1}, &error);
    assert_succeeds(backend, error);
    emulate_fp16_accumulation(backend, 0.5f);
    float *x = whole_numbers(ROWS * WIDTH, 0), *weight = whole_numbers(WIDTH * WIDTH, 1);
    float *d_y = whole_numbers(ROWS * WIDTH, 2), *y = whole_numbers(ROWS * WIDTH, 3);
    float *d_x = whole_numbers(ROWS * WIDTH, 4), *d_weight = memory_allocate(WIDTH, sizeof(float[WIDTH]));
    const LinearOp op = {ROWS, WIDTH, WIDTH, x, weight, .y = y, .fp16_accumulation = true};
    backend->ops.linear(backend, &op);
    backend->ops.linear_backward(backend, &op, &(LinearGradients){.d_y = d_y, .d_x = d_x, .d_weight = d_weight});
    const int64_t row = (int64_t)(ROWS - 1) * WIDTH, chunk = (int64_t)OPS_FP16_CHUNK_ROWS * WIDTH;
    for (int64_t i = 0; i < WIDTH; i++) {
        assert_true(y[row + i] == fp16_dot(x + row, 1, weight + i * WIDTH, 1, WIDTH));
        assert_true(d_x[row + i] == fp16_dot(d_y + row, 1, weight + i, WIDTH, WIDTH));
        assert_true(d_weight[i * WIDTH + LAST] == fp16_dot(d_y + i, WIDTH, x + LAST, WIDTH, OPS_FP16_CHUNK_ROWS) +
                                                      fp16_dot(d_y + chunk + i, WIDTH, x + chunk + LAST, WIDTH, REST));
    }
    float *all[] = {x, weight, d_y, y, d_x, d_weight};
    for (int i = 0; i < COUNT_OF(all); i++)
        free(all[i]);
    backend->runtime.close(backend);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(fp16_sums_are_rounded_every_8_terms)};
    const Target fp8 = {.name = "emulated", .precision = PRECISION_FP8, .open = open_fp8};
    return cmocka_run_group_tests(tests, NULL, NULL) + target_run(fp8, (const Case *[]){OPS_CASES, NULL}) != 0;
}
