/* cuda_runtime.h: stands in for what nvcc gives a .cu file: its keywords, types, intrinsics and launches. */
#ifndef PRETRAIN_HARNESS_CUDA_RUNTIME_H
#define PRETRAIN_HARNESS_CUDA_RUNTIME_H

#include <math.h>
#include <string.h>

#include "cuda_runtime_api.h"
#include "tests/harness/sim/stream.h"

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __launch_bounds__(...)

/* For the host version of an instruction that touches only its arguments, and runs too often to pay for the
 * sanitizers. */
#define SIM_UNCHECKED inline __attribute__((no_sanitize("address", "undefined")))

#define __syncthreads() sim_barrier(__LINE__)
#define __syncwarp() sim_sync_warp()
#define __popc(bits) __builtin_popcount(bits)
#define __uint_as_float(bits) __builtin_bit_cast(float, (uint32_t)(bits))
#define __float_as_uint(value) __builtin_bit_cast(uint32_t, (float)(value))

#define VECTOR_TYPES(name, Element)                                                                                    \
    struct alignas(8) name##2                                                                                          \
    {                                                                                                                  \
        Element x, y;                                                                                                  \
    };                                                                                                                 \
    struct alignas(16) name##4                                                                                         \
    {                                                                                                                  \
        Element x, y, z, w;                                                                                            \
    };                                                                                                                 \
    inline name##2 make_##name##2(Element x, Element y)                                                                \
    {                                                                                                                  \
        return {x, y};                                                                                                 \
    }                                                                                                                  \
    inline name##4 make_##name##4(Element x, Element y, Element z, Element w)                                          \
    {                                                                                                                  \
        return {x, y, z, w};                                                                                           \
    }
VECTOR_TYPES(float, float)
VECTOR_TYPES(uint, unsigned)
#undef VECTOR_TYPES

/* Mimics the special-function unit's error: subnormals flushed, powers of two exact, and the rest off by up to `units`
 * in the last place, which the callers take from the PTX ISA. So no test passes only because the host is exact. */
SIM_UNCHECKED float sim_approximate(double exact, double units)
{
    const float nearest = (float)exact;
    const uint32_t bits = __float_as_uint(nearest);
    if (fabsf(nearest) < 0x1p-126f)
        return copysignf(0, nearest);
    const double unit = 0x1p-23 * __uint_as_float(bits & 0x7f800000), noise = bits * 2654435761u * 0x1p-31 - 1;
    return bits << 9 == 0 ? nearest : (float)(exact + (units - 0.5) * unit * noise);
}

inline float rsqrtf(float x)
{
    return sim_approximate(1 / sqrt((double)x), 2);
}

struct dim3 : SimIndex {
    dim3(unsigned width = 1, unsigned height = 1, unsigned depth = 1)
    {
        x = width, y = height, z = depth;
    }
};

struct cudaLaunchConfig_t {
    dim3 gridDim, blockDim;
    size_t dynamicSmemBytes;
    cudaStream_t stream;
};

template <typename... Parameters>
cudaError_t cudaFuncSetAttribute(void (*kernel)(Parameters...), cudaFuncAttribute attribute, int value)
{
    return cudaFuncSetAttribute((const void *)kernel, attribute, value);
}

/* The arguments are converted and copied now, as a real launch does, so a graph freezes them. */
template <typename... Parameters, typename... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t *config, void (*kernel)(Parameters...), Arguments... arguments)
{
    return [&](Parameters... values) {
        const auto call = [=] { kernel(values...); };
        using Call = decltype(call);
        static_assert(__is_trivially_copyable(Call) && sizeof call <= 4096, "a launch copies at most 4 KB of bytes");
        const SimLaunch launch = {(const void *)kernel, config->gridDim, config->blockDim, config->dynamicSmemBytes,
                                  [](const void *bytes) { (*(Call *)bytes)(); }};
        return sim_launch(config->stream, &launch, &call, sizeof call);
    }(arguments...);
}

#endif
