/* wgmma.cuh: a warpgroup's asynchronous matmuls, d[64 x N] += a[64 x k] b[k x N], where k is 32 bytes.
 *
 * Warp w has rows 16w to 16w + 15. Its d is N / 8 of mma's c fragments, one after the other, and an `a` in registers is
 * mma's a fragment (kernels/cuda/common/ptx.cuh). An operand in shared memory is a tile of tma.cuh. */
#ifndef PRETRAIN_KERNELS_CUDA_HOPPER_WGMMA_CUH
#define PRETRAIN_KERNELS_CUDA_HOPPER_WGMMA_CUH

#include "kernels/cuda/hopper/tma.cuh"

/* Which index runs along a tile's rows. 8-bit operands are always K_MAJOR. */
enum Major { K_MAJOR, MN_MAJOR };

/* A matrix descriptor. */
template <Major MAJOR>
struct SharedOperand {
    uint64_t bits;

    /* An MN_MAJOR tile is 64 wide, so a wider operand continues in another tile, `next_tile_bytes` further. */
    __device__ __forceinline__ static SharedOperand at(uint32_t tile, uint32_t next_tile_bytes = 16)
    {
        const uint32_t swizzle_128 = 1u << 30, eight_rows = 8 * TILE_ROW_BYTES / 16;
        return {(uint64_t)(swizzle_128 | eight_rows) << 32 | (next_tile_bytes / 16 << 16 | (tile & 0x3ffff) / 16)};
    }

    __device__ __forceinline__ SharedOperand plus_bytes(uint32_t bytes) const
    {
        return {(bits & ~0xffffffffull) | ((uint32_t)bits + bytes / 16)};
    }

    /* The operand of the k-th wgmma along K. A K_MAJOR tile has four. */
    __device__ __forceinline__ SharedOperand step(int k) const
    {
        return plus_bytes(k * (MAJOR == K_MAJOR ? 32 : 16 * TILE_ROW_BYTES));
    }
};

/* Needed before the first wgmma, and whenever other instructions have touched a wgmma's registers. */
__device__ __forceinline__ void wgmma_fence()
{
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

/* Commits the wgmmas issued so far as one group. */
__device__ __forceinline__ void wgmma_commit()
{
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/* Waits until all but the newest PENDING groups have completed. */
template <int PENDING>
__device__ __forceinline__ void wgmma_wait()
{
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

/* Emits nothing, but keeps the compiler from moving a use of these registers across a fence or a wait. */
template <int COUNT>
__device__ __forceinline__ void pin_registers(float (&values)[COUNT])
{
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        asm volatile("" : "+f"(values[i])::"memory");
}

template <int COUNT>
__device__ __forceinline__ void pin_registers(uint32_t (&words)[COUNT])
{
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        asm volatile("" : "+r"(words[i])::"memory");
}

/* Inline PTX names every register, and numbers its operands by their place. */
#define SUMS_4(i) "+f"(d[i]), "+f"(d[(i) + 1]), "+f"(d[(i) + 2]), "+f"(d[(i) + 3])
#define SUMS_16(i) SUMS_4(i), SUMS_4((i) + 4), SUMS_4((i) + 8), SUMS_4((i) + 12)
#define SUMS_N64 SUMS_16(0), SUMS_16(16)
#define SUMS_N128 SUMS_N64, SUMS_16(32), SUMS_16(48)
#define NAMES_N64                                                                                                      \
    "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, %22, %23, "   \
    "%24, %25, %26, %27, %28, %29, %30, %31"
#define NAMES_N128                                                                                                     \
    NAMES_N64 ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, " \
              "%52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define WGMMA(N, kind, accumulates, operands)                                                                          \
    "{.reg .pred p; setp.ne.b32 p, " accumulates ", 0; wgmma.mma_async.sync.aligned.m64n" #N kind " {" NAMES_N##N      \
        "}, " operands ";}"

/* wgmma(T{}, d, a, b, accumulates), for N of 64 or 128. Without `accumulates`, d is overwritten. */
#define DEFINE_WGMMA(T, kind, N, o0, o1, o2, o3, o4, o5, o6)                                                           \
    template <Major A, Major B>                                                                                        \
    __device__ __forceinline__ void wgmma(T, float(&d)[(N) / 2], SharedOperand<A> a, SharedOperand<B> b,               \
                                          bool accumulates)                                                            \
    {                                                                                                                  \
        asm volatile(WGMMA(N, kind, o0, o1 ", " o2 ", p, 1, 1, " o3 ", " o4)                                           \
                     : SUMS_N##N                                                                                       \
                     : "r"((int)accumulates), "l"(a.bits), "l"(b.bits), "n"((int)A), "n"((int)B));                     \
    }                                                                                                                  \
    template <Major B>                                                                                                 \
    __device__ __forceinline__ void wgmma(T, float(&d)[(N) / 2], const uint32_t(&a)[4], SharedOperand<B> b,            \
                                          bool accumulates)                                                            \
    {                                                                                                                  \
        asm volatile(WGMMA(N, kind, o0, "{" o1 ", " o2 ", " o3 ", " o4 "}, " o5 ", p, 1, 1, " o6)                      \
                     : SUMS_N##N                                                                                       \
                     : "r"((int)accumulates), "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b.bits), "n"((int)B));   \
    }

DEFINE_WGMMA(Bf16, "k16.f32.bf16.bf16", 64, "%32", "%33", "%34", "%35", "%36", "%37", "%38")
DEFINE_WGMMA(Fp16, "k16.f32.f16.f16", 64, "%32", "%33", "%34", "%35", "%36", "%37", "%38")
DEFINE_WGMMA(Bf16, "k16.f32.bf16.bf16", 128, "%64", "%65", "%66", "%67", "%68", "%69", "%70")
DEFINE_WGMMA(Fp16, "k16.f32.f16.f16", 128, "%64", "%65", "%66", "%67", "%68", "%69", "%70")

/* The same in fp8, for N of 128. T is a's format, and b is e4m3. */
#define DEFINE_FP8_WGMMA(T, kind)                                                                                      \
    __device__ __forceinline__ void wgmma(T, float(&d)[64], SharedOperand<K_MAJOR> a, SharedOperand<K_MAJOR> b,        \
                                          bool accumulates)                                                            \
    {                                                                                                                  \
        asm volatile(WGMMA(128, kind, "%64", "%65, %66, p, 1, 1")                                                      \
                     : SUMS_N128                                                                                       \
                     : "r"((int)accumulates), "l"(a.bits), "l"(b.bits));                                               \
    }

DEFINE_FP8_WGMMA(E4m3, "k32.f32.e4m3.e4m3")
DEFINE_FP8_WGMMA(E5m2, "k32.f32.e5m2.e4m3")

#endif
