/* ptx.cuh: the host version of kernels/cuda/common/ptx.cuh, which it shadows. That file says what each function
 * does. */
#ifndef PRETRAIN_HARNESS_PTX_CUH
#define PRETRAIN_HARNESS_PTX_CUH

#include <cuda_runtime.h>

#include "tests/narrow/fp8.h"
#include "util/half.h"

struct Bf16 {
    uint16_t bits;
};
struct Fp16 {
    uint16_t bits;
};

struct E4m3 {
};
struct E5m2 {
};

inline int compiled_sm()
{
    return sim_settings.architecture;
}

inline char *shared_memory()
{
    return (char *)sim_shared_memory();
}

template <typename T>
SIM_UNCHECKED T shuffle_from(T value, int lane)
{
    static_assert(sizeof(T) == 4 || sizeof(T) == 8, "a shuffle moves one register or two");
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof value);
    bits = sim_shuffle(bits, lane);
    memcpy(&value, &bits, sizeof value);
    return value;
}

template <typename T>
inline T shuffle_xor(T value, int lane_mask)
{
    return shuffle_from(value, sim_lane() ^ lane_mask);
}

inline bool warp_any(bool condition)
{
    return sim_any(condition);
}

inline uint32_t warp_ballot(bool condition)
{
    uint32_t bits = (uint32_t)condition << sim_lane();
    for (int mask = 16; mask; mask /= 2)
        bits |= shuffle_xor(bits, mask);
    return bits;
}

SIM_UNCHECKED uint32_t permute_bytes(uint32_t low, uint32_t high, uint32_t selector)
{
    uint32_t result = 0;
    for (int i = 0; i < 4; i++, selector >>= 4) {
        const uint32_t byte = ((uint64_t)high << 32 | low) >> 8 * (selector & 7) & 255;
        result |= (selector & 8 ? byte / 128 * 255 : byte) << 8 * i;
    }
    return result;
}

inline void atomic_max(uint32_t *global, uint32_t value)
{
    *global = value > *global ? value : *global;
}

SIM_UNCHECKED float fast_exp2(float x)
{
    return sim_approximate(exp2((double)x), 2);
}

SIM_UNCHECKED float fast_reciprocal(float x)
{
    return sim_approximate(1.0 / x, 1);
}

SIM_UNCHECKED void require_bf16()
{
    if (sim_settings.architecture < 80)
        sim_fault("bf16 needs sm_80");
}

SIM_UNCHECKED uint32_t pack_pair(Bf16, float first, float second)
{
    require_bf16();
    return (uint32_t)bf16_from_float(second) << 16 | bf16_from_float(first);
}

SIM_UNCHECKED uint32_t pack_pair(Fp16, float first, float second)
{
    return (uint32_t)fp16_from_float(second) << 16 | fp16_from_float(first);
}

SIM_UNCHECKED uint32_t pack_fp8_pair(Fp8Format format, float first, float second)
{
    if (sim_settings.architecture < 89)
        sim_fault("fp8 needs sm_89");
    return (uint32_t)fp8_from_float(format, second) << 8 | fp8_from_float(format, first);
}

inline uint32_t pack_pair(E4m3, float first, float second)
{
    return pack_fp8_pair(FP8_E4M3, first, second);
}

inline uint32_t pack_pair(E5m2, float first, float second)
{
    return pack_fp8_pair(FP8_E5M2, first, second);
}

SIM_UNCHECKED float2 unpack_pair(Bf16, uint32_t pair)
{
    return {bf16_to_float((uint16_t)pair), bf16_to_float((uint16_t)(pair >> 16))};
}

SIM_UNCHECKED float2 unpack_pair(Fp16, uint32_t pair)
{
    return {fp16_to_float((uint16_t)pair), fp16_to_float((uint16_t)(pair >> 16))};
}

/* The sanitizers check the bounds and the alignment of these three. */
inline uint4 load_16_bytes(const void *global)
{
    return *(const uint4 *)global;
}

inline void store_16_bytes(void *global, uint4 v)
{
    *(uint4 *)global = v;
}

inline void store_8_bytes(void *global, uint2 v)
{
    *(uint2 *)global = v;
}

inline void prefetch_to_l2(const void *global)
{
    (void)*(const volatile char *)global;
}

constexpr bool COPIES_ARE_ASYNC = true;

inline void async_copy_16_bytes(void *shared, const void *global)
{
    sim_copy_async(shared, global, 16);
}

inline void async_wait()
{
    sim_wait_copies();
}

inline void load_matrices(uint32_t (&words)[4], const void *shared_row)
{
    sim_load_matrices(words, false, shared_row);
}

inline void load_matrices_transposed(uint32_t (&words)[4], const void *shared_row)
{
    sim_load_matrices(words, true, shared_row);
}

SIM_UNCHECKED void mma(Bf16, float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1)
{
    const uint32_t b[] = {b0, b1};
    require_bf16();
    sim_mma(c, a, b, true);
}

SIM_UNCHECKED void mma(Fp16, float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1)
{
    const uint32_t b[] = {b0, b1};
    sim_mma(c, a, b, false);
}

#endif
