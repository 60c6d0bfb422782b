/* test_gpu.c: every operation on this machine's first GPU. */
#include "tests/ops/cases.h"

int main(void)
{
    return target_run_on_gpu((const Case *[]){OPS_CASES, NULL}) != 0;
}
