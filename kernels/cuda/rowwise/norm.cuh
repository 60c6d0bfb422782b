/* norm.cuh: what the two layernorm kernels share: the order of their partial sums. */
#ifndef PRETRAIN_KERNELS_CUDA_NORM_CUH
#define PRETRAIN_KERNELS_CUDA_NORM_CUH

#include "kernels/cuda/common/columns.cuh"

PORTABLE int norm_sum_count(const NormGradients &gradients)
{
    return gradients.d_bias ? 3 : gradients.d_beta ? 2 : 1;
}

static inline ColumnSums norm_sums(const NormGradients &gradients)
{
    return {{gradients.d_gamma, gradients.d_beta, gradients.d_bias}, norm_sum_count(gradients)};
}

#endif
