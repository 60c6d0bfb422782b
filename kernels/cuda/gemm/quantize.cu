/* quantize.cu: helpers for fp8 matmuls: unfused casts, transposed copies and scale updates. */
#include "kernels/cuda/common/fp8.cuh"
#include "kernels/cuda/common/launch.cuh"

constexpr int QUANTIZE_THREADS = 256, QUANTIZE_BATCH = 4;

/* Threads  A thread takes four vectors of eight values, a block apart, and loads them all first.
 * Bytes    Reads two bytes an element and writes one. Bandwidth sets the time. */
template <typename FORMAT>
static __global__ void __launch_bounds__(QUANTIZE_THREADS) quantize_kernel(const Bf16 *x, Fp8Copy copy, int64_t count)
{
    constexpr int STRIDE = 8 * QUANTIZE_THREADS;
    const int64_t first = (int64_t)blockIdx.x * QUANTIZE_BATCH * STRIDE + 8 * threadIdx.x;
    Fp8Writer<FORMAT> writer(copy);
    Packed<Bf16> fetched[QUANTIZE_BATCH] = {};
#pragma unroll
    for (int i = 0; i < QUANTIZE_BATCH; i++)
        if (first + i * STRIDE < count)
            fetched[i] = load_packed(x + first + i * STRIDE);
#pragma unroll
    for (int i = 0; i < QUANTIZE_BATCH; i++)
        if (first + i * STRIDE < count)
            writer.store(copy.values + first + i * STRIDE, unpack(fetched[i]));
    writer.finish(copy);
}

void launch_quantize(Queue *queue, const QuantizeOp *op)
{
    const int64_t count = op->rows * op->width;
    launch(queue, op->format == FP8_E4M3 ? quantize_kernel<E4m3> : quantize_kernel<E5m2>,
           blocks_for(count, 8 * QUANTIZE_BATCH * QUANTIZE_THREADS), QUANTIZE_THREADS, 0, (const Bf16 *)op->x, op->copy,
           count);
    if (op->transposed)
        launch_transpose_fp8(queue, op->transposed, op->copy.values, op->rows, op->width, op->width);
}

constexpr int TRANSPOSE_SIDE = 128, TRANSPOSE_THREADS = 256;

/* Word i of the result has byte i of each of the four. */
static __device__ __forceinline__ void transpose_4_by_4(uint32_t (&to)[4], uint32_t a, uint32_t b, uint32_t c,
                                                        uint32_t d)
{
    const uint32_t low_ab = permute_bytes(a, b, 0x5140), high_ab = permute_bytes(a, b, 0x7362);
    const uint32_t low_cd = permute_bytes(c, d, 0x5140), high_cd = permute_bytes(c, d, 0x7362);
    to[0] = permute_bytes(low_ab, low_cd, 0x5410), to[1] = permute_bytes(low_ab, low_cd, 0x7632);
    to[2] = permute_bytes(high_ab, high_cd, 0x5410), to[3] = permute_bytes(high_ab, high_cd, 0x7632);
}

/* Threads  A block takes 128 x 128 bytes. A thread loads 16 bytes of four neighbouring rows and transposes them in
 *          registers. Shared memory then gathers each column's words, so both sides move whole 128-byte lines.
 * Shared   [column][32 words]. A column's eight vectors are permuted by column / 16, which avoids bank conflicts.
 * Bytes    One read and one write. Bandwidth sets the time. */
static __global__ void __launch_bounds__(TRANSPOSE_THREADS)
    transpose_fp8_kernel(uint8_t *to, const uint8_t *from, int64_t rows, int width, int stride)
{
    const int vector = (int)threadIdx.x % 8, group = (int)threadIdx.x / 8;
    const unsigned across = (width + TRANSPOSE_SIDE - 1) / TRANSPOSE_SIDE;
    const int64_t first_row = (int64_t)(blockIdx.x / across) * TRANSPOSE_SIDE;
    const int first_column = (int)(blockIdx.x % across) * TRANSPOSE_SIDE;
    uint32_t loaded[4][4] = {};
#pragma unroll
    for (int r = 0; r < 4; r++) {
        const int64_t row = first_row + 4 * group + r;
        if (row < rows && first_column + 16 * vector < width) {
            const uint4 v = load_16_bytes(from + row * stride + first_column + 16 * vector);
            loaded[r][0] = v.x, loaded[r][1] = v.y, loaded[r][2] = v.z, loaded[r][3] = v.w;
        }
    }
    uint32_t *shared = (uint32_t *)shared_memory();
#pragma unroll
    for (int w = 0; w < 4; w++) {
        uint32_t columns[4];
        transpose_4_by_4(columns, loaded[0][w], loaded[1][w], loaded[2][w], loaded[3][w]);
#pragma unroll
        for (int i = 0; i < 4; i++)
            shared[(16 * vector + 4 * w + i) * 32 + (group ^ 4 * vector)] = columns[i];
    }
    __syncthreads();
    const int64_t line = round_up(rows, FP8_WIDTH_MULTIPLE), row = first_row + 16 * vector;
#pragma unroll
    for (int pass = 0; pass < 4; pass++) {
        const int column = 32 * pass + group;
        if (row < line && first_column + column < width)
            store_16_bytes(to + (first_column + column) * line + row,
                           ((const uint4 *)shared)[8 * column + (vector ^ column / 16)]);
    }
}

void launch_transpose_fp8(Queue *queue, uint8_t *to, const uint8_t *from, int64_t rows, int32_t width, int32_t stride)
{
    launch(queue, transpose_fp8_kernel, blocks_for(rows, TRANSPOSE_SIDE) * blocks_for(width, TRANSPOSE_SIDE),
           TRANSPOSE_THREADS, TRANSPOSE_SIDE * TRANSPOSE_SIDE, to, from, rows, width, stride);
}

/* One thread per scale. */
static __global__ void rescale_kernel(RescaleOp op)
{
    const int index = (int)(blockIdx.x * blockDim.x + threadIdx.x);
    if (index >= op.count)
        return;
    float amax = 0;
    for (int rank = 0; rank < op.ranks; rank++) {
        amax = fmaxf(amax, op.maxima[rank * op.count + index]);
        op.maxima[rank * op.count + index] = 0;
    }
    const Fp8Scale next = fp8_next_scale(op.scales[index], amax);
    op.scales[index].inverse = next.inverse;
    op.scales[index].scale = next.scale;
}

void launch_rescale(Queue *queue, const RescaleOp *op)
{
    launch(queue, rescale_kernel, blocks_for(op->count, 32), 32, 0, *op);
}
