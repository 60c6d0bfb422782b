/* profile.h: where a back end's time goes, by operation, and how many bytes and FLOPs each accounts for. */
#ifndef PRETRAIN_DEVICE_PROFILE_H
#define PRETRAIN_DEVICE_PROFILE_H

#include "kernels/ops.h"

typedef enum {
    PROFILE_LINEAR,
    PROFILE_LINEAR_INPUT_GRADIENT,
    PROFILE_LINEAR_WEIGHT_GRADIENT,
    PROFILE_LINEAR_BIAS_GRADIENT,
    PROFILE_ATTENTION,
    PROFILE_ATTENTION_BACKWARD,
    PROFILE_NORM,
    PROFILE_NORM_BACKWARD,
    PROFILE_DROPOUT,
    PROFILE_DROPOUT_BACKWARD,
    PROFILE_ACTIVATION,
    PROFILE_ACTIVATION_BACKWARD,
    PROFILE_LINEAR_ACTIVATION,
    PROFILE_LINEAR_ACTIVATION_BACKWARD,
    PROFILE_GATE,
    PROFILE_GATE_BACKWARD,
    PROFILE_EMBED,
    PROFILE_EMBED_BACKWARD,
    PROFILE_GATHER,
    PROFILE_CROSS_ENTROPY,
    PROFILE_UPDATE,
    PROFILE_QUANTIZE,
    PROFILE_KINDS
} ProfileKind;

/* `bytes` is the minimum memory traffic, with each tensor moved once. `flops` counts the model's matrix products on
 * full rows, without any that a kernel recomputes. */
typedef struct {
    const char *name;
    int64_t calls;
    double seconds, bytes, flops;
} ProfileEntry;

typedef struct {
    ProfileEntry entries[PROFILE_KINDS];
    int64_t parameters; /* that the optimizer updates */
    int64_t timed;      /* calls so far */
    Ops ops;            /* the back end's own */
    Runtime runtime;
} Profile;

/* Until profile_end, times each operation on `backend`, and runs eagerly, without CUDA graphs. Results do not change.
 */
void profile_begin(Profile *profile, Backend *backend, int64_t parameters);
/* Waits for the queued work, and completes the entries. */
bool profile_end(Backend *backend, Error *error);

#endif
