/* vector.cuh: moving vectors of elements between memory and fp32 registers, and summing across threads in a fixed
 * order. */
#ifndef PRETRAIN_KERNELS_CUDA_VECTOR_CUH
#define PRETRAIN_KERNELS_CUDA_VECTOR_CUH

#include "kernels/cuda/common/ptx.cuh"

constexpr float LOG2_E = 1.44269504088896341f;

template <int N>
struct Floats {
    float at[N];
};

/* N elements as memory holds them. A kernel loads several before it unpacks any, to keep loads in flight. */
template <typename T, int N = 8>
struct Packed {
    static constexpr int WORDS = N * (int)sizeof(T) / 4;
    static_assert(WORDS == 2 || WORDS % 4 == 0, "one access of 8 bytes, or whole ones of 16");
    uint32_t words[WORDS];
};

template <int N = 8, typename T>
__device__ __forceinline__ Packed<T, N> load_packed(const T *global)
{
    if constexpr (Packed<T, N>::WORDS == 2) {
        const uint2 v = *(const uint2 *)global;
        return {{v.x, v.y}};
    } else {
        Packed<T, N> packed;
#pragma unroll
        for (int i = 0; i < Packed<T, N>::WORDS; i += 4) {
            const uint4 v = load_16_bytes((const uint32_t *)global + i);
            packed.words[i] = v.x, packed.words[i + 1] = v.y, packed.words[i + 2] = v.z, packed.words[i + 3] = v.w;
        }
        return packed;
    }
}

template <typename T, int N>
__device__ __forceinline__ void store_packed(T *global, const Packed<T, N> &packed)
{
    const uint32_t *words = packed.words;
    if constexpr (Packed<T, N>::WORDS == 2) {
        *(uint2 *)global = make_uint2(words[0], words[1]);
    } else {
#pragma unroll
        for (int i = 0; i < Packed<T, N>::WORDS; i += 4)
            store_16_bytes((uint32_t *)global + i, make_uint4(words[i], words[i + 1], words[i + 2], words[i + 3]));
    }
}

template <typename T, int N>
__device__ __forceinline__ Floats<N> unpack(const Packed<T, N> &packed)
{
    Floats<N> values;
#pragma unroll
    for (int i = 0; i < Packed<T, N>::WORDS; i++) {
        if constexpr (sizeof(T) == 4) {
            values.at[i] = __uint_as_float(packed.words[i]);
        } else {
            const float2 pair = unpack_pair(T{}, packed.words[i]);
            values.at[2 * i] = pair.x, values.at[2 * i + 1] = pair.y;
        }
    }
    return values;
}

template <typename T, int N>
__device__ __forceinline__ Packed<T, N> pack(const Floats<N> &values)
{
    Packed<T, N> packed;
#pragma unroll
    for (int i = 0; i < Packed<T, N>::WORDS; i++) {
        if constexpr (sizeof(T) == 4)
            packed.words[i] = __float_as_uint(values.at[i]);
        else
            packed.words[i] = pack_pair(T{}, values.at[2 * i], values.at[2 * i + 1]);
    }
    return packed;
}

template <int N = 8, typename T>
__device__ __forceinline__ Floats<N> load(const T *global)
{
    return unpack(load_packed<N>(global));
}

template <typename T, int N>
__device__ __forceinline__ void store(T *global, const Floats<N> &values)
{
    store_packed(global, pack<T>(values));
}

template <typename T>
__device__ __forceinline__ float load_one(const T *global)
{
    if constexpr (sizeof(T) == 4)
        return *global;
    else
        return unpack_pair(T{}, global->bits).x;
}

template <typename T>
__device__ __forceinline__ void store_one(T *global, float value)
{
    if constexpr (sizeof(T) == 4)
        *global = value;
    else
        global->bits = (uint16_t)pack_pair(T{}, value, 0);
}

template <int N>
__device__ __forceinline__ void operator+=(Floats<N> &sum, const Floats<N> &term)
{
#pragma unroll
    for (int i = 0; i < N; i++)
        sum.at[i] += term.at[i];
}

template <int N>
__device__ __forceinline__ void add_to_memory(float *global, const Floats<N> &term)
{
    Floats<N> sum = load<N>(global);
    sum += term;
    store(global, sum);
}

/* Over each aligned group of LANES lanes. Every lane gets the same bits. */
template <int LANES = 32, typename T>
__device__ __forceinline__ T warp_sum(T value)
{
#pragma unroll
    for (int mask = LANES / 2; mask; mask /= 2)
        value += shuffle_xor(value, mask);
    return value;
}

/* A step of a reduce-scatter. Each lane adds the values of the lane that differs in LANE_BIT, but keeps only half of
 * the sums: the second half if it has that bit. */
template <int LANE_BIT, int N>
__device__ __forceinline__ Floats<N / 2> sum_and_scatter(const Floats<N> &values)
{
    const bool upper = threadIdx.x & LANE_BIT;
    Floats<N / 2> sums;
#pragma unroll
    for (int i = 0; i < N / 2; i++) {
        const float low = values.at[i], high = values.at[N / 2 + i];
        sums.at[i] = (upper ? high : low) + shuffle_xor(upper ? low : high, LANE_BIT);
    }
    return sums;
}

/* Rotates the point (x, y) by an angle. */
__device__ __forceinline__ void rotate_pair(float &x, float &y, float cosine, float sine)
{
    const float old_x = x;
    x = fmaf(x, cosine, -y * sine);
    y = fmaf(y, cosine, old_x * sine);
}

template <int LANES = 32>
__device__ __forceinline__ float warp_max(float value)
{
#pragma unroll
    for (int mask = LANES / 2; mask; mask /= 2)
        value = fmaxf(value, shuffle_xor(value, mask));
    return value;
}

/* Gives lane i the `warp_value` of warp i of a one-dimensional block, or `absent`. `exchange` is 32 values of shared
 * memory that nothing else in the kernel uses. */
template <typename T>
__device__ __forceinline__ T across_warps(T warp_value, T absent, T *exchange)
{
    const unsigned lane = threadIdx.x % 32;
    if (lane == 0)
        exchange[threadIdx.x / 32] = warp_value;
    __syncthreads();
    return lane < blockDim.x / 32 ? exchange[lane] : absent;
}

template <typename T>
__device__ __forceinline__ T block_sum(T value, T *exchange)
{
    return warp_sum(across_warps(warp_sum(value), T{}, exchange));
}

__device__ __forceinline__ float block_max(float value, float *exchange)
{
    return warp_max(across_warps(warp_max(value), -INFINITY, exchange));
}

#endif
