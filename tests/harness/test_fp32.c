/* test_fp32.c: the CUDA back end in fp32 on a simulated sm_90, with plain attention. */
#include "tests/harness/harness.h"

int main(void)
{
    return harness_run_all_cases(90, PRECISION_FP32);
}
