/* sites.h: the back end's internal functions for sites (trials.h). */
#ifndef PRETRAIN_KERNELS_CUDA_SITES_H
#define PRETRAIN_KERNELS_CUDA_SITES_H

#include "kernels/cuda/runtime/state.h"

/* What Site.call holds. Each member starts with its family's Op struct. */
typedef union {
    struct {
        NormOp op;
        NormGradients gradients;
    } norm;
    struct {
        AttentionOp op;
        AttentionGradients gradients;
    } attention;
    struct {
        LinearActivationOp op;
        LinearActivationGradients gradients;
    } linear_activation;
    Matmul matmul;
} Call;

/* During a dry run, records a matmul or a backward operation. */
void site_record(Gpu *gpu, Family family, const Call *call);
/* The plan's kernel for `op`, which points to the family's Op struct. NULL for the baseline. */
const Kernel *site_choice(const Gpu *gpu, Family family, const void *op);

#endif
