/* columns.cu: bias gradients of unfused matmuls, and the second stage of every column sum. */
#include "kernels/cuda/common/columns.cuh"

constexpr int PARTIAL_LANES = 8, PARTIAL_THREADS = 512, PARTIAL_WARPS = PARTIAL_THREADS / 32;

/* Shapes   partials: [slabs, gridDim.y, width], fp32.
 * Threads  A block owns 32 columns: eight lanes take four each, and 64 such groups divide the slabs between them.
 * Bytes    Reads the partials once, usually from L2. Latency sets the time, hence the many groups. */
static __global__ void __launch_bounds__(PARTIAL_THREADS)
    add_partials_kernel(const float *partials, ColumnSums sums, int slabs, int width)
{
    constexpr int GROUPS = PARTIAL_THREADS / PARTIAL_LANES, BATCH = 4;
    const int thread = (int)threadIdx.x, column = 4 * ((int)blockIdx.x * PARTIAL_LANES + thread % PARTIAL_LANES);
    Floats<4> total = {};
    for (int slab = thread / PARTIAL_LANES; slab < slabs && column < width; slab += BATCH * GROUPS) {
        Floats<4> terms[BATCH] = {};
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            if (slab + i * GROUPS < slabs)
                terms[i] = load<4>(partials + ((int64_t)(slab + i * GROUPS) * gridDim.y + blockIdx.y) * width + column);
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            total += terms[i];
    }
#pragma unroll
    for (float &value : total.at) {
        value += shuffle_xor(value, 8);
        value += shuffle_xor(value, 16);
    }
    float4 *shared = (float4 *)shared_memory();
    if (thread % 32 < PARTIAL_LANES)
        shared[thread / 32 * PARTIAL_LANES + thread % 32] =
            make_float4(total.at[0], total.at[1], total.at[2], total.at[3]);
    __syncthreads();
    if (thread >= PARTIAL_LANES || column >= width)
        return;
    for (int warp = 1; warp < PARTIAL_WARPS; warp++) {
        const float4 term = shared[warp * PARTIAL_LANES + thread];
        total += Floats<4>{{term.x, term.y, term.z, term.w}};
    }
    float *to = blockIdx.y == 0 ? sums.to[0] : blockIdx.y == 1 ? sums.to[1] : sums.to[2];
    add_to_memory(to + column, total);
}

void launch_add_partials(Queue *queue, ColumnSums sums, int slabs, int width)
{
    launch(queue, add_partials_kernel, dim3(blocks_for(width, 4 * PARTIAL_LANES), sums.count), PARTIAL_THREADS,
           sizeof(float4) * PARTIAL_WARPS * PARTIAL_LANES, queue->scratch, sums, slabs, width);
}

/* Threads  Strips (columns.cuh).
 * Bytes    Reads x once. Bandwidth sets the time. */
template <typename T>
static __global__ void __launch_bounds__(STRIP_THREADS)
    column_sums_kernel(const T *x, int64_t rows, int width, int slab_rows, float *partials)
{
    Floats<8> sums = {};
    if (strip_column() < width)
        for_strip_rows(
            rows, width, slab_rows, [&](int64_t offset) { return load_packed(x + offset); },
            [&](int64_t, const Packed<T> &values) { sums += unpack(values); });
    reduce_strip(sums, partials, width);
}

void launch_column_sums(Queue *queue, const void *x, int64_t rows, int32_t width, float *sums)
{
    const Strips strips(rows, width);
    with_element_type(queue, [&](auto element) {
        using T = decltype(element);
        launch(queue, column_sums_kernel<T>, strips.grid, strips.block, reduce_shared_bytes(strips.block), (const T *)x,
               rows, width, strips.slab_rows, queue->scratch);
    });
    launch_add_partials(queue, {{sums}, 1}, (int)strips.grid.y, width);
}
