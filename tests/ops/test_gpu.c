/* test_gpu.c: every operation on this machine's first GPU. */
#include "tests/ops/cases.h"

int main(void)
{
    const Case *const with_variants[] = {norm_cases, attention_cases, linear_activation_cases, NULL};
    return target_run_on_gpu((const Case *[]){OPS_CASES, NULL}, with_variants) != 0;
}
