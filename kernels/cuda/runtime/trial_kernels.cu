/* trial_kernels.cu: filling a tensor of any type with random values, and measuring the difference between two tensors.
 * A thread takes eight values at a time, and bandwidth sets the time. */
#include "kernels/cuda/common/fp8.cuh"
#include "kernels/cuda/common/launch.cuh"

constexpr int TRIAL_THREADS = 256;

template <typename Body>
static void with_dtype(DType type, Body body)
{
    type == DTYPE_FP32   ? body(float{})
    : type == DTYPE_BF16 ? body(Bf16{})
    : type == DTYPE_FP16 ? body(Fp16{})
    : type == DTYPE_E4M3 ? body(E4m3{})
                         : body(E5m2{});
}

/* The sum of four random bytes is close enough to normally distributed. */
template <typename T>
static __global__ void __launch_bounds__(TRIAL_THREADS) fill_normal_kernel(TypedTensor to, float stddev, uint32_t seed)
{
    const int64_t vector = (int64_t)blockIdx.x * TRIAL_THREADS + threadIdx.x;
    if (8 * vector >= to.count)
        return;
    Floats<8> values;
#pragma unroll
    for (uint32_t half = 0; half < 2; half++) {
        const RandomBlock block = random_block(0, (uint32_t)vector, (uint32_t)(vector >> 32), half, seed);
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const uint32_t pairs = (block.word[i] & 0x00ff00ff) + (block.word[i] >> 8 & 0x00ff00ff);
            values.at[4 * half + i] = ((float)((pairs + (pairs >> 16)) & 0xffff) - 510) * (stddev / 147.8f);
        }
    }
    if constexpr (sizeof(T) == 1) {
        Fp8Writer<T> writer({});
        writer.scale = 1;
        writer.store((uint8_t *)to.values + 8 * vector, values);
    } else {
        store((T *)to.values + 8 * vector, values);
    }
}

void launch_fill_normal(Queue *queue, TypedTensor to, float stddev, uint32_t seed)
{
    with_dtype(to.type, [&](auto element) {
        launch(queue, fill_normal_kernel<decltype(element)>, blocks_for(to.count / 8, TRIAL_THREADS), TRIAL_THREADS, 0,
               to, stddev, seed);
    });
}

/* An fp8 value's bits are moved into an fp16, which leaves an e4m3 too small by a constant factor. */
template <typename T>
static __device__ __forceinline__ Floats<8> load_eight(const void *tensor, int64_t vector)
{
    if constexpr (sizeof(T) == 1) {
        const uint2 bytes = ((const uint2 *)tensor)[vector];
        Packed<Fp16> halves;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const uint32_t pair = permute_bytes(i < 2 ? bytes.x : bytes.y, 0, i % 2 ? 0x3424 : 0x1404);
            halves.words[i] = std::is_same<T, E5m2>::value ? pair : (pair & 0x80008000) | (pair & 0x7f007f00) >> 1;
        }
        return unpack(halves);
    } else {
        return load((const T *)tensor + 8 * vector);
    }
}

template <typename T>
static __global__ void __launch_bounds__(TRIAL_THREADS)
    difference_kernel(Difference *parts, TypedTensor found, const void *reference)
{
    float error_squares = 0, squares = 0, worst_excess = 0;
    uint32_t hash = 0;
    for (int64_t vector = (int64_t)blockIdx.x * TRIAL_THREADS + threadIdx.x; 8 * vector < found.count;
         vector += (int64_t)gridDim.x * TRIAL_THREADS) {
        const Floats<8> ours = load_eight<T>(found.values, vector), theirs = load_eight<T>(reference, vector);
        float own_error_squares = 0, own_squares = 0;
#pragma unroll
        for (int i = 0; i < 8; i++) {
            own_error_squares += (ours.at[i] - theirs.at[i]) * (ours.at[i] - theirs.at[i]);
            own_squares += theirs.at[i] * theirs.at[i];
            hash = (hash ^ __float_as_uint(ours.at[i])) * 0x9e3779b1u;
            hash ^= hash >> 15;
        }
        error_squares += own_error_squares;
        squares += own_squares;
        worst_excess = fmaxf(worst_excess, own_error_squares - DIFFERENCE_VECTOR_SHARE * own_squares);
    }
    float *exchange = (float *)shared_memory();
    const Difference part = {block_sum(error_squares, exchange), block_sum(squares, exchange + 32),
                             block_max(worst_excess, exchange + 64), block_sum(hash, (uint32_t *)exchange + 96)};
    if (threadIdx.x == 0)
        parts[blockIdx.x] = part;
}

int launch_difference(Queue *queue, Difference *parts, TypedTensor found, const void *reference)
{
    const int count = (int)min_i64(blocks_for(found.count / 8, TRIAL_THREADS), DIFFERENCE_PARTS);
    with_dtype(found.type, [&](auto element) {
        launch(queue, difference_kernel<decltype(element)>, count, TRIAL_THREADS, sizeof(float) * 4 * 32, parts, found,
               reference);
    });
    return count;
}
