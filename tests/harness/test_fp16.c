/* test_fp16.c: the CUDA back end in fp16 on a simulated sm_75, whose copies to shared memory complete at once. */
#include "tests/harness/harness.h"

int main(void)
{
    return harness_run_all_cases(75, PRECISION_FP16);
}
