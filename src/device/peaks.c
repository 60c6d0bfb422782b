/* peaks.c: the peak rates that MFU is measured against. */
#include <string.h>
#include <strings.h>

#include "device/device.h"

/* In TFLOP/s, without sparsity. GeForce cards run at half their advertised rate with fp32 accumulation. The whole name
 * must match, because a suffix such as "Laptop GPU", "Ti" or "MIG 1g.5gb" means a different card. */
static const struct {
    const char *name;
    double teraflops;
} peaks[] = {
    {"T4", 65},
    {"RTX 2080", 42.4},
    {"RTX 2080 SUPER", 44.6},
    {"RTX 2080 Ti", 53.8},
    {"A100-SXM4-40GB", 312},
    {"A100-SXM4-80GB", 312},
    {"A100-PCIE-40GB", 312},
    {"A100 80GB PCIe", 312},
    {"A10", 125},
    {"A10G", 70},
    {"A40", 149.7},
    {"RTX A6000", 154.8},
    {"RTX 3090", 71},
    {"L4", 121},
    {"L40", 181},
    {"L40S", 362},
    {"RTX 4090", 165.2},
    {"H100 PCIe", 756},
    {"H100 NVL", 835},
    {"H100 80GB HBM3", 989},
    {"H200", 989},
    {"GH200 96GB HBM3", 989},
    {"GH200 120GB", 989},
    {"GH200 480GB", 989},
    {"GH200 144G HBM3e", 989},
    {"B200", 2250},
    {"RTX 5090", 209.5},
};

double device_peak_flops(const char *name, Precision precision)
{
    static const char *const brands[] = {"NVIDIA ", "GeForce ", "Tesla "};
    for (int i = 0; i < COUNT_OF(brands); i++)
        if (strncasecmp(name, brands[i], strlen(brands[i])) == 0)
            name += strlen(brands[i]);
    for (int i = 0; i < COUNT_OF(peaks) && precision != PRECISION_FP32; i++)
        if (strcasecmp(name, peaks[i].name) == 0)
            return peaks[i].teraflops * 1e12;
    return 0;
}
