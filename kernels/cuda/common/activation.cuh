/* activation.cuh: the activations and their derivatives.
 *
 * erf is formula 7.1.26 of Abramowitz and Stegun, within 1.5e-7. Its exponential is also the normal density that the
 * derivative needs. */
#ifndef PRETRAIN_KERNELS_CUDA_ACTIVATION_CUH
#define PRETRAIN_KERNELS_CUDA_ACTIVATION_CUH

#include "kernels/cuda/common/vector.cuh"
#include "kernels/ops.h"

struct ActivationResult {
    float value, derivative;
};

template <Activation KIND>
__device__ __forceinline__ ActivationResult activate(float x)
{
    if constexpr (KIND == ACTIVATION_GELU_ERF) {
        const float t = fast_reciprocal(fmaf(fabsf(x), 0.3275911f * 0.70710678f, 1));
        const float gaussian = fast_exp2(x * x * (-0.5f * LOG2_E));
        const float series =
            t * (0.127414796f + t * (-0.142248368f + t * (0.7107068705f + t * (-0.7265760135f + t * 0.5307027145f))));
        const float tail = series * gaussian, cdf = x > 0 ? 1 - tail : tail;
        return {x * cdf, fmaf(x * 0.39894228f, gaussian, cdf)};
    } else if constexpr (KIND == ACTIVATION_GELU_TANH) {
        /* (1 + tanh(u)) / 2 is the logistic function of 2u. */
        constexpr float LINEAR = 2 * 0.79788456f, CUBIC = LINEAR * 0.044715f;
        const float odds = fast_exp2(fminf(x * fmaf(x * x, -CUBIC * LOG2_E, -LINEAR * LOG2_E), 126));
        const float gate = fast_reciprocal(1 + odds), rest = odds * gate; /* 1 - gate would cancel */
        return {x * gate, fmaf(x * gate * rest, fmaf(x * x, 3 * CUBIC, LINEAR), gate)};
    } else {
        const float y = tanhf(x);
        return {y, 1 - y * y};
    }
}

#endif
