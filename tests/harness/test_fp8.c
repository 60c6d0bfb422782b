/* test_fp8.c: the CUDA back end's fp8 copies and matmuls on a simulated sm_90. */
#include "tests/harness/harness.h"

int main(void)
{
    return harness_run_all_cases(90, PRECISION_FP8);
}
