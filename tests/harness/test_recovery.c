/* test_recovery.c: what the CUDA back end does when a card or a library fails, which a healthy card cannot test. */
#include <cuda_runtime_api.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "kernels/cuda/gpu.h"
#include "run/self_test.h"
#include "tests/harness/harness.h"
#include "tests/model/trial.h"
#include "tests/ops/cases.h"

static int saved_stderr;

static int start_test(void **state)
{
    sim_settings = (SimSettings){.architecture = 90};
    sim_counts = (SimCounts){0};
    return fixture_enter_folder(state);
}

static void capture_stderr(void)
{
    const int file = open("messages", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    saved_stderr = dup(STDERR_FILENO);
    assert_true(file >= 0 && saved_stderr >= 0);
    dup2(file, STDERR_FILENO);
    close(file);
}

static const char *captured_stderr(void)
{
    dup2(saved_stderr, STDERR_FILENO);
    close(saved_stderr);
    return fixture_read("messages");
}

/* Opens the card as training does, with the start-up check, and returns what that printed. */
static const char *open_checked(Target *target, int head_size)
{
    Error error = {0};
    sim_settings.architecture = target->variant;
    capture_stderr();
    target->backend =
        gpu_open(&(GpuOptions){.precision = target->precision, .graphs = true, .head_size = head_size}, &error);
    const char *messages = captured_stderr();
    assert_succeeds(target->backend, error);
    return messages;
}

static void run_cases(const Target *target, const Case *table, const char *words)
{
    int count = 0;
    for (; table->name; table++) {
        if (strstr(table->name, words) && !strstr(table->name, "fp8")) {
            table->check(target, table->shape);
            count++;
        }
    }
    assert_true(count > 0);
}

static void check_fallback(bool faulty)
{
    const Target cards[] = {harness_target(90, PRECISION_BF16), harness_target(75, PRECISION_FP16)};
    sim_settings.faulty_mma = faulty;
    for (int i = 0; i < COUNT_OF(cards); i++) {
        Target target = cards[i];
        const char *messages = open_checked(&target, i ? 32 : 64);
        if (faulty)
            assert_contains(messages, "warning: tensor-core attention gives WRONG RESULTS");
        else
            assert_string_equal(messages, "");
        sim_counts.mmas = 0;
        run_cases(&target, attention_cases, i ? "32, tiny examples" : "64, large scores");
        assert_int_equal(sim_counts.mmas == 0, faulty);
        target.backend->runtime.close(target.backend);
    }
}

static void working_tensor_cores_are_used_silently(void **state)
{
    (void)state;
    check_fallback(false);
}

static void faulty_tensor_cores_fall_back_with_a_warning(void **state)
{
    (void)state;
    check_fallback(true);
}

static void matmuls_without_an_algorithm_fall_back_to_gemm_ex(void **state)
{
    (void)state;
    sim_settings.no_algorithms = true;
    for (Precision precision = PRECISION_FP32; precision <= PRECISION_FP16; precision++) {
        Target target = harness_target(90, precision);
        open_checked(&target, 0);
        run_cases(&target, runtime_cases, "replay");
        run_cases(&target, linear_cases, "");
        target.backend->runtime.close(target.backend);
    }
    assert_int_equal(sim_counts.lt_matmuls, 0);
    assert_true(sim_counts.classic_matmuls > 0 && sim_counts.graph_launches > 0);
}

/* Two steps of two micro-batches. Each of the two graphs runs directly once, and is replayed after that. */
static void a_failed_capture_costs_only_speed(void **state)
{
    (void)state;
    const Target target = harness_target(90, PRECISION_BF16);
    const Recipe recipe = {.steps = 2, .micro_rows = 3, .heads = 1};
    Trial *replayed = trial_run(&target, recipe);
    assert_int_equal(sim_counts.graph_launches, 4);
    sim_settings.no_graphs = true;
    capture_stderr();
    Trial *direct = trial_run(&target, recipe);
    assert_contains(captured_stderr(), "warning: cannot record a CUDA graph");
    assert_int_equal(sim_counts.graph_launches, 4);
    assert_int_equal(memcmp(direct->changes, replayed->changes, (size_t)direct->parameters->elements * sizeof(float)),
                     0);
    trial_free(direct);
    trial_free(replayed);
}

static void a_failed_launch_is_sticky_and_reported(void **state)
{
    (void)state;
    Target target = harness_target(90, PRECISION_BF16);
    open_checked(&target, 0);
    Backend *backend = target.backend;
    Error error = {0};
    float *memory = backend->runtime.allocate(backend, 256, &error), fetched = 0;
    sim_counts.launches = 0;
    sim_settings.launch_status = cudaErrorLaunchFailure;
    backend->ops.convert(backend, memory + 8, memory, 8);
    backend->ops.convert(backend, memory + 8, memory, 8);
    backend->runtime.fetch_begin(backend, memory, sizeof fetched);
    assert_false(backend->runtime.fetch_end(backend, &fetched, sizeof fetched, &error));
    assert_false(backend->runtime.wait(backend, &error));
    assert_int_equal(error.kind, ERROR_SYSTEM);
    assert_contains(error.message, "a simulated failure");
    backend->runtime.close(backend);
    assert_int_equal(sim_counts.launches, 0);
}

static void precision_suits_the_card(void **state)
{
    (void)state;
    for (int architecture = 75; architecture <= 90; architecture += 15) {
        Target target = harness_target(architecture, PRECISION_AUTO);
        open_checked(&target, 0);
        assert_int_equal(target.backend->precision, architecture == 75 ? PRECISION_FP16 : PRECISION_BF16);
        target.backend->runtime.close(target.backend);
    }
    Error error = {0};
    sim_settings.architecture = 75;
    assert_null(gpu_open(&(GpuOptions){.precision = PRECISION_BF16}, &error));
    assert_int_equal(error.kind, ERROR_INPUT);
    assert_contains(error.message, "fp16");
    sim_settings.architecture = 61;
    assert_null(gpu_open(&(GpuOptions){.precision = PRECISION_FP32}, &error));
    assert_contains(error.message, "too old");
}

static void a_head_size_off_the_tensor_cores_is_named(void **state)
{
    (void)state;
    Target target = harness_target(90, PRECISION_BF16);
    assert_contains(open_checked(&target, 26), "heads of 26 values cannot use the tensor cores");
    target.backend->runtime.close(target.backend);
}

static void a_card_that_is_not_compiled_for_is_named(void **state)
{
    (void)state;
    Error error = {0};
    sim_settings = (SimSettings){.architecture = 86, .launch_status = cudaErrorNoKernelImageForDevice};
    assert_null(gpu_open(&(GpuOptions){.precision = PRECISION_AUTO}, &error));
    assert_contains(error.message, "it was built for 75 90; rebuild it with `make CUDA_ARCH=86`");
}

static void the_self_test_detects_a_faulty_card(void **state)
{
    (void)state;
    for (int faulty = 0; faulty < 2; faulty++) {
        Target target = harness_target(90, PRECISION_BF16);
        open_checked(&target, 0);
        sim_settings.faulty_mma = faulty;
        SelfTest test;
        Error error = {0};
        assert_succeeds(self_test_run(target.backend, 64, &test, &error), error);
        assert_int_equal(test.passed, !faulty);
        target.backend->runtime.close(target.backend);
    }
}

#define card_test(test) cmocka_unit_test_setup_teardown(test, start_test, fixture_leave_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        card_test(working_tensor_cores_are_used_silently),
        card_test(faulty_tensor_cores_fall_back_with_a_warning),
        card_test(a_head_size_off_the_tensor_cores_is_named),
        card_test(matmuls_without_an_algorithm_fall_back_to_gemm_ex),
        card_test(a_failed_capture_costs_only_speed),
        card_test(a_failed_launch_is_sticky_and_reported),
        card_test(precision_suits_the_card),
        card_test(a_card_that_is_not_compiled_for_is_named),
        card_test(the_self_test_detects_a_faulty_card),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
