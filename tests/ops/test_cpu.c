/* test_cpu.c: every operation on the CPU, with each instruction set that it has. */
#include "tests/ops/cases.h"

int main(void)
{
    return target_run_on_cpu((const Case *[]){OPS_CASES, NULL}) != 0;
}
