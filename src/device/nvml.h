/* nvml.h: a GPU's load and memory as nvidia-smi shows them. The driver's NVML library is optional. */
#ifndef PRETRAIN_DEVICE_NVML_H
#define PRETRAIN_DEVICE_NVML_H

typedef struct Nvml Nvml;

/* Each is NaN if NVML does not report it. */
typedef struct {
    double busy;       /* utilization: the share of the last sample period in which any process ran a kernel */
    double used_bytes; /* by all processes */
} GpuLoad;

/* NULL without the library, or if it does not know the card. NVML does not number cards as CUDA does. */
Nvml *nvml_open(const char *bus_id);
/* Both accept NULL. */
void nvml_close(Nvml *nvml);
GpuLoad nvml_read(const Nvml *nvml);

#endif
