/* gpu.h: the CUDA back end. A build without CUDA has these functions too, and they report that CUDA is missing. */
#ifndef PRETRAIN_KERNELS_GPU_H
#define PRETRAIN_KERNELS_GPU_H

#include "kernels/ops.h"

/* What the CUDA runtime says of this machine. Versions are 1000 * major + 10 * minor. */
typedef struct {
    int runtime_version; /* 0 in a build without CUDA */
    int driver_version;  /* 0 without a driver */
    int status;          /* cudaGetDeviceCount's; 0 is success */
    const char *status_text;
    int device_count;
    const char *targets; /* the architectures compiled for, such as "75 80 90" */
} GpuProbe;

GpuProbe gpu_probe(void);

typedef struct {
    char name[256];
    int sm;
    int64_t memory_bytes;
} GpuFacts;

/* Allocates no GPU memory. */
bool gpu_describe(int device, GpuFacts *facts);

typedef enum { KERNELS_BASELINE, KERNELS_SPECIALIZED } Kernels;

typedef struct {
    int device; /* below GpuProbe's device_count */
    Precision precision;
    bool graphs;
    /* The model's head size. Tensor-core attention of this size is first checked against plain attention, and falls
     * back to it with a warning if they differ. 0 skips the check. */
    int head_size;
    bool rotary; /* run the check with rotary positions and a sliding window */
    Kernels kernels;
    const char *only_variant; /* with KERNELS_SPECIALIZED, the one variant that may be used; NULL for any */
} GpuOptions;

/* On failure, the error names the cause and the fix: a card that is too old, busy or not compiled for, a precision that
 * it lacks, or a missing library. */
Backend *gpu_open(const GpuOptions *options, Error *error);

/* The operations that have more than one kernel. A matmul's candidates are cuBLASLt's algorithms, and the others' are
 * the variants of variants.h. */
typedef enum { FAMILY_NORM, FAMILY_ATTENTION, FAMILY_LINEAR_ACTIVATION, FAMILY_MATMUL } Family;

/* NULL just past the last variant of this build. */
const char *gpu_variant_name(int index);
/* Whether a variant would run `op`, which points to the family's Op struct. Does not touch the card. */
bool gpu_uses_variant(Backend *backend, Family family, const void *op);

#endif
