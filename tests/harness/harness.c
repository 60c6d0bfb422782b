/* harness.c: makes the simulated card a target for the cases of tests/ops. */
#include "tests/harness/harness.h"

#include <sanitizer/asan_interface.h>

#include "tests/model/trial.h"
#include "tests/ops/cases.h"

/* AddressSanitizer's fake stacks, on by default in newer compilers, would make every fiber and every call slow. */
const char *__asan_default_options(void)
{
    return "detect_stack_use_after_return=0:allocator_may_return_null=1:quarantine_size_mb=64";
}

static Backend *open_card(const Target *target, bool graphs, Error *error)
{
    sim_settings.architecture = target->variant;
    return target_open_gpu(target, graphs, error);
}

static void set_reversed(bool reversed)
{
    sim_settings.reversed = reversed;
}

static void set_forbidden(void *memory, int64_t size_bytes, bool on)
{
    (on ? __asan_poison_memory_region : __asan_unpoison_memory_region)(memory, (size_t)size_bytes);
}

Target harness_target(int architecture, Precision precision)
{
    return (Target){.name = architecture == 75 ? "harness sm_75" : "harness sm_90",
                    .precision = precision,
                    .variant = architecture,
                    .open = open_card,
                    .set_reversed = set_reversed,
                    .set_forbidden = set_forbidden};
}

int harness_run_all_cases(int architecture, Precision precision)
{
    Target target = harness_target(architecture, precision);
    int failures = target_run(target, (const Case *[]){OPS_CASES, step_cases, NULL});
    target.name = architecture == 75 ? "harness sm_75 specialized" : "harness sm_90 specialized";
    target.kernels = "specialized";
    target.only_variants = true;
    return failures + target_run(target, (const Case *[]){norm_cases, attention_cases, NULL}) != 0;
}
