/* test_backend.c: what the CPU back end promises beyond kernels/ops.h: its choices, its floating-point mode, the
 * accuracy of its own elementary functions, and its memory. */
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "kernels/cpu/backend.h"
#include "tests/cpu/builds.h"
#include "util/memory.h"

static void auto_picks_bf16_only_with_dot_products(void **state)
{
    (void)state;
    Backend *with = build_open((Build){CPU_ISA_BEST, PRECISION_AUTO, true}, 1);
    Backend *without = build_open((Build){CPU_ISA_BEST, PRECISION_AUTO, false}, 3);
    assert_int_equal(with->precision, PRECISION_BF16);
    assert_contains(with->name, "AVX-512 BF16, 1 thread)");
    assert_int_equal(without->precision, PRECISION_FP32);
    assert_contains(without->name, "AVX-512, 3 threads)");
    with->runtime.close(with);
    without->runtime.close(without);
}

static void fp16_is_refused_with_the_fix(void **state)
{
    (void)state;
    Error error = {0};
    assert_null(cpu_open(&(CpuOptions){.precision = PRECISION_FP16}, &error));
    assert_int_equal(error.kind, ERROR_INPUT);
    assert_contains(error.message, "use auto, bf16 or fp32");
}

static void halve_smallest(const void *job, int64_t task, void *scratch)
{
    (void)scratch;
    volatile float smallest = FLT_MIN;
    ((float *)job)[task] = smallest / 2;
}

static void denormals_are_flushed_inside_tasks_only(void **state)
{
    (void)state;
#if !defined(__x86_64__) && !defined(__aarch64__)
    skip();
#endif
    Backend *backend = build_open((Build){CPU_ISA_PORTABLE, PRECISION_FP32, false}, 3);
    float results[1000];
    assert_true(cpu_run(cpu_of(backend), COUNT_OF(results), halve_smallest, results, 0));
    for (int i = 0; i < COUNT_OF(results); i++)
        assert_true(results[i] == 0);
    halve_smallest(results, 0, NULL);
    assert_true(results[0] > 0);
    backend->runtime.close(backend);
}

static void a_failed_scratch_allocation_is_sticky_and_reported(void **state)
{
    (void)state;
    Backend *backend = build_open((Build){CPU_ISA_PORTABLE, PRECISION_FP32, false}, 1);
    float result = 1;
    assert_false(cpu_run(cpu_of(backend), 1, halve_smallest, &result, INT64_C(1) << 50));
    assert_false(cpu_run(cpu_of(backend), 1, halve_smallest, &result, 0));
    assert_true(result == 1);
    Error error = {0};
    assert_false(backend->runtime.wait(backend, &error));
    assert_contains(error.message, "out of memory");
    backend->runtime.close(backend);
}

static void exact_activation(Activation activation, double x, double *value, double *derivative)
{
    const double root = sqrt(2 / M_PI), sigmoid = 1 / (1 + exp(-2 * root * (x + 0.044715 * x * x * x)));
    if (activation == ACTIVATION_GELU_ERF) {
        *value = x * erfc(-x / sqrt(2)) / 2;
        *derivative = erfc(-x / sqrt(2)) / 2 + x * exp(-x * x / 2) * root / 2;
    } else if (activation == ACTIVATION_GELU_TANH) {
        *value = x * sigmoid;
        *derivative = sigmoid + x * sigmoid * (1 - sigmoid) * 2 * root * (1 + 3 * 0.044715 * x * x);
    } else {
        *value = tanh(x);
        *derivative = 1 - tanh(x) * tanh(x);
    }
}

/* The tolerance is relative. It grows in GELU's negative tail, where rounding x alone changes the result that much. The
 * last input is NaN, which must propagate. */
static void check_functions(Build build)
{
    enum { COUNT = 40000 };
    static float x[COUNT], bias[COUNT], y[COUNT], d_y[COUNT];
    if (build.precision != PRECISION_FP32)
        return;
    Backend *backend = build_open(build, 1);
    for (Activation activation = ACTIVATION_GELU_ERF; activation <= ACTIVATION_TANH; activation++) {
        for (int i = 0; i < COUNT; i++) {
            const float place = (float)i / COUNT, sign = i % 2 ? -1 : 1;
            x[i] = sign * (i % 4 < 2 ? 10 * place : powf(10, 24 * place - 18));
            d_y[i] = 1;
        }
        x[COUNT - 1] = NAN;
        const ActivationOp op = {1, COUNT, activation, x, bias, y, {0}};
        backend->ops.activation(backend, &op);
        backend->ops.activation_backward(backend, &op, &(ActivationGradients){.d_y = d_y});
        for (int i = 0; i < COUNT - 1; i++) {
            double value, derivative;
            exact_activation(activation, x[i], &value, &derivative);
            const double condition = fmax(1, value == 0 ? 0 : fabs(x[i] * derivative / value));
            if (!(fabs(y[i] - value) <= 4 * FLT_EPSILON * condition * fabs(value) + 1e-36) ||
                !(fabs(d_y[i] - derivative) <= 4 * FLT_EPSILON))
                fail_msg("%s: activation %d at %.9g gives %.9g with derivative %.9g, not %.9g with %.9g", backend->name,
                         activation, x[i], y[i], d_y[i], value, derivative);
        }
        assert_true(isnan(y[COUNT - 1]) && isnan(d_y[COUNT - 1]));
    }
    backend->runtime.close(backend);
}

static void activations_are_within_a_few_roundings(void **state)
{
    (void)state;
    builds_for_each(check_functions);
}

/* What the back end holds after attention's two passes over one row, in which every token attends to every other. */
static int64_t attention_scratch_bytes(int seq_len)
{
    const int64_t size = 8, elements = seq_len * size;
    Backend *backend = cpu_open(&(CpuOptions){PRECISION_FP32, 1, CPU_ISA_BEST}, &(Error){0});
    float *qkv = memory_allocate(10 * elements, sizeof(float)), *d_qkv = qkv + 3 * elements, *y = d_qkv + 3 * elements;
    float *d_y = y + elements, *log_sums = d_y + elements, *scratch = log_sums + elements;
    Span *spans = memory_allocate(seq_len, sizeof *spans);
    for (int i = 0; i < seq_len; i++)
        spans[i] = (Span){0, (uint16_t)seq_len};
    const AttentionOp op = {.rows = 1,
                            .seq_len = seq_len,
                            .heads = 1,
                            .head_size = (int32_t)size,
                            .qkv = qkv,
                            .spans = spans,
                            .y = y,
                            .log_sums = log_sums};
    backend->ops.attention(backend, &op);
    backend->ops.attention_backward(backend, &op,
                                    &(AttentionGradients){.d_y = d_y, .d_qkv = d_qkv, .scratch = scratch});
    assert_within(log_sums[seq_len - 1], log2f((float)seq_len), 1e-5f);
    const int64_t held_bytes = cpu_of(backend)->held_bytes;
    free(spans);
    free(qkv);
    backend->runtime.close(backend);
    return held_bytes;
}

static void attention_memory_is_linear_in_length(void **state)
{
    (void)state;
    assert_true(attention_scratch_bytes(BATCH_MAX_SEQ_LEN) <= 16 * attention_scratch_bytes(BATCH_MAX_SEQ_LEN / 16));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(auto_picks_bf16_only_with_dot_products),
        cmocka_unit_test(fp16_is_refused_with_the_fix),
        cmocka_unit_test(denormals_are_flushed_inside_tasks_only),
        cmocka_unit_test(a_failed_scratch_allocation_is_sticky_and_reported),
        cmocka_unit_test(activations_are_within_a_few_roundings),
        cmocka_unit_test(attention_memory_is_linear_in_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
