/* test_gpu.c: every operation on this machine's first GPU. */
#include "kernels/cuda/gpu.h"
#include "tests/ops/cases.h"

int main(void)
{
    const Case *const with_variants[] = {norm_cases, attention_cases, linear_activation_cases, NULL};
    int failures = target_run_on_gpu((const Case *[]){OPS_CASES, NULL}, with_variants);
    if (gpu_probe().device_count)
        failures += target_run((Target){.name = "gpu", .precision = PRECISION_FP16, .open = target_open_gpu},
                               (const Case *[]){huge_cases, NULL});
    return failures != 0;
}
