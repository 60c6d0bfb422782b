/* test_bf16.c: the CUDA back end in bf16 on a simulated sm_90, whose copies to shared memory complete late. */
#include "tests/harness/harness.h"

int main(void)
{
    return harness_run_all_cases(90, PRECISION_BF16);
}
