/* target.c: turns each pair of a target and a case into a cmocka test. */
#include "tests/ops/target.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/cpu/cpu.h"
#include "kernels/cuda/gpu.h"
#include "tests/ops/supported.h"
#include "util/memory.h"

enum { MAX_CASES = 256 };

static Target current;

static void run_case(void **state)
{
    const Case *chosen = *state;
    chosen->check(&current, chosen->shape);
}

static void report_absence(void **state)
{
    print_message("%s\n", (const char *)*state);
    skip();
}

static void report_failure(void **state)
{
    fail_msg("%s", (const char *)*state);
}

static int report(const char *name, CMUnitTestFunction outcome, const char *reason)
{
    const struct CMUnitTest tests[] = {{.name = name, .test_func = outcome, .initial_state = (void *)reason}};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

static bool is_one_variant(const Target *target)
{
    return target->kernels && strcmp(target->kernels, "specialized") != 0;
}

static int run_supported(const struct CMUnitTest *tests, int count)
{
    struct CMUnitTest supported[MAX_CASES];
    size_t kept = 0;
    for (int i = 0; i < count; i++)
        if (!current.only_variants || case_is_supported(&current, tests[i].initial_state))
            supported[kept++] = tests[i];
    return kept ? _cmocka_run_group_tests(current.name, supported, kept, NULL, NULL) : 0;
}

static int open_and_run(const struct CMUnitTest *tests, int count)
{
    Error error = {0};
    current.backend = current.open(&current, true, &error);
    if (!current.backend) {
        /* Hardware may lack bf16 and fp8. Any other refusal is a fault. */
        const bool is_unsupported = (current.precision == PRECISION_BF16 || current.precision == PRECISION_FP8) &&
                                    strstr(error.message, precision_name(current.precision));
        if (is_unsupported && is_one_variant(&current))
            return 0;
        return report(current.name, is_unsupported ? report_absence : report_failure, error.message);
    }
    const int failures = run_supported(tests, count);
    current.backend->runtime.close(current.backend);
    return failures;
}

bool target_is_reference(const Target *target)
{
    return target->open == portable_cpu.open && target->variant == portable_cpu.variant &&
           target->precision == portable_cpu.precision;
}

static bool applies_to(const Target *target, const char *case_name)
{
    if (target_is_reference(target) && strstr(case_name, "follow the CPU"))
        return false;
    return (strstr(case_name, "fp8") != NULL) == (target->precision == PRECISION_FP8);
}

int target_run(Target target, const Case *const *tables)
{
    const char *pattern = getenv("CASES");
    struct CMUnitTest tests[MAX_CASES];
    int count = 0;
    for (; *tables; tables++) {
        for (const Case *each = *tables; each->name; each++) {
            char *name = memory_format("%s %s: %s", target.name, precision_name(target.precision), each->name);
            if (count == MAX_CASES)
                abort();
            if ((pattern && fnmatch(pattern, name, 0) != 0) || !applies_to(&target, each->name))
                free(name);
            else
                tests[count++] =
                    (struct CMUnitTest){.name = name, .test_func = run_case, .initial_state = (void *)each};
        }
    }
    current = target;
    const int failures = count ? open_and_run(tests, count) : 0;
    while (count)
        free((void *)tests[--count].name);
    return failures;
}

static Backend *open_cpu(const Target *target, bool graphs, Error *error)
{
    (void)graphs;
    return cpu_open(&(CpuOptions){.precision = target->precision, .threads = 2, .isa = (CpuIsa)target->variant}, error);
}

const Target portable_cpu = {.name = "cpu portable", .variant = CPU_ISA_PORTABLE, .open = open_cpu};

int target_run_on_cpu(const Case *const *tables)
{
    const char *names[CPU_ISA_COUNT] = {
        [CPU_ISA_PORTABLE] = "cpu portable", [CPU_ISA_AVX2] = "cpu avx2", [CPU_ISA_AVX512] = "cpu avx512"};
    int failures = 0;
    for (int isa = CPU_ISA_PORTABLE; isa < CPU_ISA_COUNT; isa++) {
        Target target = {.name = names[isa] ? names[isa] : "cpu other", .variant = isa, .open = open_cpu};
        if (!cpu_supports((CpuIsa)isa))
            failures += report(target.name, report_absence, "this processor lacks the instructions");
        else
            for (target.precision = PRECISION_FP32; target.precision <= PRECISION_BF16; target.precision++)
                failures += target_run(target, tables);
    }
    return failures;
}

/* Without the start-up check, which would fall back to plain attention and hide a faulty tensor-core kernel. */
Backend *target_open_gpu(const Target *target, bool graphs, Error *error)
{
    return gpu_open(&(GpuOptions){.precision = target->precision,
                                  .graphs = graphs,
                                  .kernels = target->kernels ? KERNELS_SPECIALIZED : KERNELS_BASELINE,
                                  .only_variant = is_one_variant(target) ? target->kernels : NULL},
                    error);
}

static int run_in_each_precision(const char *kernels, const Case *const *tables)
{
    static const Precision precisions[] = {PRECISION_FP32, PRECISION_BF16, PRECISION_FP16, PRECISION_FP8};
    Target target = {.name = kernels ? kernels : "gpu", .kernels = kernels, .open = target_open_gpu};
    target.only_variants = is_one_variant(&target);
    int failures = 0;
    for (int i = 0; i < COUNT_OF(precisions); i++) {
        target.precision = precisions[i];
        failures += target_run(target, tables);
    }
    return failures;
}

int target_run_on_gpu(const Case *const *tables, const Case *const *variant_tables)
{
    const GpuProbe probe = gpu_probe();
    if (probe.device_count == 0)
        return report("gpu", report_absence, probe.status_text ? probe.status_text : "no GPU");
    int failures = run_in_each_precision(NULL, tables);
    if (!variant_tables)
        return failures + run_in_each_precision("specialized", tables);
    for (int i = 0; gpu_variant_name(i); i++)
        failures += run_in_each_precision(gpu_variant_name(i), variant_tables);
    return failures;
}
