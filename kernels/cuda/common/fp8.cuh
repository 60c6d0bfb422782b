/* fp8.cuh: writing an Fp8Copy (kernels/fp8.h) from the kernel that produces the tensor. */
#ifndef PRETRAIN_KERNELS_CUDA_FP8_CUH
#define PRETRAIN_KERNELS_CUDA_FP8_CUH

#include "kernels/cuda/common/vector.cuh"
#include "kernels/fp8.h"

/* One thread's part. FORMAT is E4m3 or E5m2. Pass only values that belong to the tensor, or zeros. */
template <typename FORMAT>
struct Fp8Writer {
    float scale, amax = 0;

    __device__ __forceinline__ explicit Fp8Writer(const Fp8Copy &copy) : scale(copy.values ? copy.scale->scale : 0) {}

    /* Two values as 16 bits, the first in the low byte. */
    __device__ __forceinline__ uint32_t pair(float first, float second)
    {
        amax = fmaxf(amax, fmaxf(fabsf(first), fabsf(second)));
        return pack_pair(FORMAT{}, first * scale, second * scale);
    }

    __device__ __forceinline__ uint32_t word(const float *four)
    {
        return permute_bytes(pair(four[0], four[1]), pair(four[2], four[3]), 0x5410);
    }

    __device__ __forceinline__ void store(uint8_t *global, const Floats<8> &values)
    {
        store_8_bytes(global, make_uint2(word(values.at), word(values.at + 4)));
    }

    /* The whole warp calls this, last. Non-negative floats sort like their bit patterns, so an integer atomic max
     * works. */
    __device__ __forceinline__ void finish(const Fp8Copy &copy) const
    {
        if (!copy.values)
            return;
        const float largest = warp_max(amax);
        if ((threadIdx.y * blockDim.x + threadIdx.x) % 32 == 0)
            atomic_max((uint32_t *)copy.amax, __float_as_uint(largest));
    }
};

#endif
