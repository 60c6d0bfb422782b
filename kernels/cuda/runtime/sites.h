/* sites.h: the back end's own view of a site (trials.h). */
#ifndef PRETRAIN_KERNELS_CUDA_SITES_H
#define PRETRAIN_KERNELS_CUDA_SITES_H

#include "kernels/cuda/runtime/state.h"

/* What Site.call holds. Each member starts with its family's operation. */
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

/* During a survey, notes a product or a backward operation. */
void site_record(Gpu *gpu, Family family, const Call *call);
/* What the plan says of `op`, which is the family's operation. NULL for the baseline. */
const Kernel *site_choice(const Gpu *gpu, Family family, const void *op);

#endif
