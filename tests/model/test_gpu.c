/* test_gpu.c: whole training steps on this machine's first GPU. */
#include "tests/model/trial.h"

int main(void)
{
    return target_run_on_gpu((const Case *[]){step_cases, NULL}, NULL) != 0;
}
