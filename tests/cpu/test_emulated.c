/* test_emulated.c: every operation's float64 cases, and whole steps, on the AVX-512 code, compiled into instructions
 * that any processor has: the same 16 lanes, tiles, shuffles and packing, with plain C in place of each intrinsic. */
#include "tests/cpu/builds.h"
#include "tests/model/trial.h"
#include "tests/ops/cases.h"

static Backend *open_emulated(const Target *target, bool graphs, Error *error)
{
    (void)graphs;
    return build_try_open((Build){CPU_ISA_BEST, target->precision, target->variant}, 2, error);
}

int main(void)
{
    const Target targets[] = {
        {.name = "emulated avx512", .precision = PRECISION_FP32, .open = open_emulated},
        {.name = "emulated avx512", .precision = PRECISION_BF16, .open = open_emulated},
        {.name = "emulated avx512 dot", .precision = PRECISION_BF16, .variant = true, .open = open_emulated},
    };
    int failures = 0;
    for (int i = 0; i < COUNT_OF(targets); i++)
        failures += target_run(targets[i], (const Case *[]){OPS_CASES, NULL});
    /* Whole steps are slow here, so they run only on the dot-product path, whose arithmetic differs most. */
    failures += target_run(targets[COUNT_OF(targets) - 1], (const Case *[]){step_cases, NULL});
    return failures != 0;
}
