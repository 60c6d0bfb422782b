/* roofline.h: measuring a device's memory bandwidth and GEMM throughput. */
#ifndef PRETRAIN_DEVICE_ROOFLINE_H
#define PRETRAIN_DEVICE_ROOFLINE_H

#include "kernels/ops.h"

typedef struct {
    double bytes_per_s; /* read plus written */
    double flops_per_s;
} Roofline;

/* Takes about a second, and up to 800 MB of the device's memory. */
bool roofline_measure(Backend *backend, Roofline *roofline, Error *error);
/* Only flops_per_s, which on a CPU takes far less time and memory. */
bool roofline_measure_gemm(Backend *backend, Roofline *roofline, Error *error);

#endif
