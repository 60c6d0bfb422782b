/* gpu.h: the CUDA back end. A build without CUDA has these functions too, and they say so. */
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

/* Takes none of the card's memory. */
bool gpu_describe(int device, GpuFacts *facts);

typedef enum { KERNELS_BASELINE, KERNELS_SPECIALIZED } Kernels;

typedef struct {
    int device; /* below GpuProbe's device_count */
    Precision precision;
    bool graphs;
    /* The model's. Tensor-core attention of this size is first checked against plain attention, which takes over with a
     * warning if they differ. 0 skips the check. */
    int head_size;
    bool rotary; /* the check is of the kernels with rotary positions, in a window */
    Kernels kernels;
    const char *only_variant; /* with KERNELS_SPECIALIZED, the one variant that may be taken; NULL for any */
} GpuOptions;

/* Names the cause and the mend for a card that is too old, busy or not compiled for, for a precision that it lacks and
 * for a missing library. */
Backend *gpu_open(const GpuOptions *options, Error *error);

/* The operations that can run in more than one way. A product's ways are cuBLASLt's algorithms, and the others' are the
 * variants of variants.h. */
typedef enum { FAMILY_NORM, FAMILY_ATTENTION, FAMILY_LINEAR_ACTIVATION, FAMILY_MATMUL } Family;

/* NULL just past the last variant of this build. */
const char *gpu_variant_name(int index);
/* Whether a variant would run `op`, which is the family's operation. Does not touch the card. */
bool gpu_uses_variant(Backend *backend, Family family, const void *op);

#endif
