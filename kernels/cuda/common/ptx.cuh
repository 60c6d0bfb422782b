/* ptx.cuh: all inline PTX, and all that differs between architectures. The host harness replaces this one header.
 *
 * In fragment layouts, a lane is 4 * g + t. */
#ifndef PRETRAIN_KERNELS_CUDA_PTX_CUH
#define PRETRAIN_KERNELS_CUDA_PTX_CUH

#include <cuda_runtime.h>
#include <stdint.h>

#if __CUDA_ARCH__ == 890 && __CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ == 0
#define COMPILED_SM 86 /* CUDA 12.0 cannot assemble fp8 for sm_89 */
#elif defined(__CUDA_ARCH__)
#define COMPILED_SM (__CUDA_ARCH__ / 10)
#else
#define COMPILED_SM 0
#endif

/* 16-bit elements. They are only ever converted in pairs, the first in the low half of a word. */
struct Bf16 {
    uint16_t bits;
};
struct Fp16 {
    uint16_t bits;
};

/* 8-bit elements, converted in pairs too. */
struct E4m3 {
};
struct E5m2 {
};

/* The architecture that the running code was compiled for, which may be older than the card. */
__device__ __forceinline__ int compiled_sm()
{
    return COMPILED_SM;
}

/* The block's dynamic shared memory, 128-byte aligned. */
__device__ __forceinline__ char *shared_memory()
{
    extern __shared__ __align__(128) char dynamic_shared[];
    return dynamic_shared;
}

/* ---- The whole warp takes part in these. ---- */

template <typename T>
__device__ __forceinline__ T shuffle_xor(T value, int lane_mask)
{
    return __shfl_xor_sync(0xffffffffu, value, lane_mask);
}

template <typename T>
__device__ __forceinline__ T shuffle_from(T value, int lane)
{
    return __shfl_sync(0xffffffffu, value, lane);
}

__device__ __forceinline__ bool warp_any(bool condition)
{
    return __any_sync(0xffffffffu, condition);
}

/* Bit i is lane i's condition. */
__device__ __forceinline__ uint32_t warp_ballot(bool condition)
{
    return __ballot_sync(0xffffffffu, condition);
}

/* ---- Integers. ---- */

/* Byte i of the result is chosen by nibble i of the selector: 0 to 3 are the bytes of `low` and 4 to 7 those of `high`.
 * With 8 added, it is eight copies of that byte's top bit. */
__device__ __forceinline__ uint32_t permute_bytes(uint32_t low, uint32_t high, uint32_t selector)
{
    uint32_t result;
    asm("prmt.b32 %0, %1, %2, %3;" : "=r"(result) : "r"(low), "r"(high), "r"(selector));
    return result;
}

/* Reads first, because atomics on one address are serialised and few of them raise the value. */
__device__ __forceinline__ void atomic_max(uint32_t *global, uint32_t value)
{
    if (value > *(volatile uint32_t *)global)
        asm volatile("red.global.max.u32 [%0], %1;" ::"l"(__cvta_generic_to_global(global)), "r"(value) : "memory");
}

/* ---- Special-function unit: about two units in the last place, with denormals flushed. ---- */

__device__ __forceinline__ float fast_exp2(float x)
{
    float y;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
}

__device__ __forceinline__ float fast_reciprocal(float x)
{
    float y;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
}

/* ---- Conversions, rounding to nearest even. Before sm_80 the back end refuses bf16, so its code there traps. ---- */

__device__ __forceinline__ uint32_t pack_pair(Bf16, float first, float second)
{
    uint32_t pair = 0;
#if COMPILED_SM >= 80
    asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
#else
    __trap();
#endif
    return pair;
}

__device__ __forceinline__ uint32_t pack_pair(Fp16, float first, float second)
{
    uint32_t pair;
#if COMPILED_SM >= 80
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
#else
    asm("{.reg .f16 a, b; cvt.rn.f16.f32 a, %1; cvt.rn.f16.f32 b, %2; mov.b32 %0, {a, b};}"
        : "=r"(pair)
        : "f"(first), "f"(second));
#endif
    return pair;
}

/* These two saturate, and fill the low 16 bits. Before sm_89 the back end refuses fp8. */
__device__ __forceinline__ uint32_t pack_pair(E4m3, float first, float second)
{
    uint16_t pair = 0;
#if COMPILED_SM >= 89
    asm("cvt.rn.satfinite.e4m3x2.f32 %0, %2, %1;" : "=h"(pair) : "f"(first), "f"(second));
#else
    __trap();
#endif
    return pair;
}

__device__ __forceinline__ uint32_t pack_pair(E5m2, float first, float second)
{
    uint16_t pair = 0;
#if COMPILED_SM >= 89
    asm("cvt.rn.satfinite.e5m2x2.f32 %0, %2, %1;" : "=h"(pair) : "f"(first), "f"(second));
#else
    __trap();
#endif
    return pair;
}

__device__ __forceinline__ float2 unpack_pair(Bf16, uint32_t pair)
{
    return make_float2(__uint_as_float(pair << 16), __uint_as_float(pair & 0xffff0000u));
}

__device__ __forceinline__ float2 unpack_pair(Fp16, uint32_t pair)
{
    float2 values;
    asm("{.reg .f16 a, b; mov.b32 {a, b}, %2; cvt.f32.f16 %0, a; cvt.f32.f16 %1, b;}"
        : "=f"(values.x), "=f"(values.y)
        : "r"(pair));
    return values;
}

/* ---- Global memory, 16 bytes at a time. Left to itself, nvcc may split such a store into four. ---- */

__device__ __forceinline__ uint4 load_16_bytes(const void *global)
{
    uint4 v;
    asm volatile("ld.global.v4.b32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                 : "l"(__cvta_generic_to_global(global))
                 : "memory");
    return v;
}

__device__ __forceinline__ void store_16_bytes(void *global, uint4 v)
{
    asm volatile("st.global.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(__cvta_generic_to_global(global)), "r"(v.x), "r"(v.y),
                 "r"(v.z), "r"(v.w)
                 : "memory");
}

__device__ __forceinline__ void store_8_bytes(void *global, uint2 v)
{
    asm volatile("st.global.v2.b32 [%0], {%1, %2};" ::"l"(__cvta_generic_to_global(global)), "r"(v.x), "r"(v.y)
                 : "memory");
}

/* Prefetches the 128 bytes around the address. */
__device__ __forceinline__ void prefetch_to_l2(const void *global)
{
    asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(global)));
}

/* ---- Copies from global to shared memory. They complete at any time up to the thread's next async_wait, and other
 * threads may read them after a barrier that follows it. Before sm_80 they are plain copies. ---- */

constexpr bool COPIES_ARE_ASYNC = COMPILED_SM >= 80;

__device__ __forceinline__ uint32_t shared_address(const void *shared)
{
    return (uint32_t)__cvta_generic_to_shared(shared);
}

__device__ __forceinline__ void async_copy_16_bytes(void *shared, const void *global)
{
#if COMPILED_SM >= 80
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(shared)),
                 "l"(__cvta_generic_to_global(global))
                 : "memory");
#else
    *(uint4 *)shared = __ldg((const uint4 *)global);
#endif
}

__device__ __forceinline__ void async_wait()
{
#if COMPILED_SM >= 80
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

/* ---- Tensor cores. The whole warp takes part. ---- */

/* Loads four 8 x 8 matrices of 16-bit elements. Lane 8 * i + r gives the address of row r of matrix i, and word i of a
 * lane receives elements (g, 2t) and (g, 2t + 1) of matrix i. */
__device__ __forceinline__ void load_matrices(uint32_t (&words)[4], const void *shared_row)
{
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(shared_address(shared_row))
                 : "memory");
}

/* The same, but word i receives elements (2t, g) and (2t + 1, g). */
__device__ __forceinline__ void load_matrices_transposed(uint32_t (&words)[4], const void *shared_row)
{
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(shared_address(shared_row))
                 : "memory");
}

/* c[16 x 8] += a[16 x 16] b[16 x 8]. A lane holds, with each word a pair along k:
 *   a: (g, 2t), (g + 8, 2t), (g, 2t + 8), (g + 8, 2t + 8)      b0: (2t, g)      b1: (2t + 8, g)
 *   c: (g, 2t), (g, 2t + 1), (g + 8, 2t), (g + 8, 2t + 1) */
__device__ __forceinline__ void mma(Bf16, float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1)
{
#if COMPILED_SM >= 80
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#else
    __trap();
#endif
}

__device__ __forceinline__ void mma(Fp16, float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1)
{
#if COMPILED_SM >= 80
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#else
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%8}, {%0, %1, %2, %3};\n\t"
        "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%6, %7}, {%9}, {%0, %1, %2, %3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#endif
}

#endif
