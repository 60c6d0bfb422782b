/* columns.cuh: column sums of a tensor, such as bias gradients, without atomics.
 *
 * The rows are split into slabs of consecutive rows, one per block. A thread owns eight columns (by threadIdx.x) of
 * some of the slab's rows (by threadIdx.y). Each block leaves one row of partial sums in scratch memory, and a second
 * kernel adds those in order. */
#ifndef PRETRAIN_KERNELS_CUDA_COLUMNS_CUH
#define PRETRAIN_KERNELS_CUDA_COLUMNS_CUH

#include "kernels/cuda/common/launch.cuh"
#include "kernels/cuda/common/vector.cuh"

constexpr int MAX_SLABS = 1024, MAX_COLUMN_SUMS = 3;

/* Rows per slab: the smallest multiple of `unit` for which there are at most MAX_SLABS slabs and their partial sums fit
 * the scratch memory. */
static inline int slab_rows_for(int64_t rows, int64_t partials_per_slab, int unit)
{
    const int64_t max_slabs = min_i64(MAX_SLABS, QUEUE_SCRATCH_BYTES / (partials_per_slab * (int64_t)sizeof(float)));
    return (int)round_up(max_i64(divide_up(rows, max_slabs), 1), unit);
}

/* The launch shape for kernels whose columns are independent: blockIdx.x picks a strip of 256 columns, blockIdx.y the
 * slab. A thread loads STRIP_BATCH rows before it uses any. */
constexpr int STRIP_LANES = 32, STRIP_GROUPS = 4, STRIP_BATCH = 4, STRIP_THREADS = STRIP_LANES * STRIP_GROUPS;

struct Strips {
    int slab_rows;
    dim3 grid, block;

    Strips(int64_t rows, int width)
        : slab_rows(slab_rows_for(rows, width, 64)),
          grid(blocks_for(width, 8 * STRIP_LANES), blocks_for(rows, slab_rows)), block(STRIP_LANES, STRIP_GROUPS)
    {
    }
};

__device__ __forceinline__ int strip_column()
{
    return 8 * (int)(blockIdx.x * STRIP_LANES + threadIdx.x);
}

/* Calls use(offset, fetch(offset)) for the thread's eight columns of each of its rows. */
template <typename Fetch, typename Use>
__device__ __forceinline__ void for_strip_rows(int64_t rows, int width, int slab_rows, Fetch fetch, Use use)
{
    const int64_t first = (int64_t)blockIdx.y * slab_rows, stride = (int64_t)STRIP_GROUPS * width;
    const int count = (int)min_i64(slab_rows, rows - first);
    int64_t offset = (first + threadIdx.y) * width + strip_column();
    for (int row = (int)threadIdx.y; row < count; row += STRIP_GROUPS * STRIP_BATCH, offset += STRIP_BATCH * stride) {
        decltype(fetch(0)) fetched[STRIP_BATCH] = {};
#pragma unroll
        for (int i = 0; i < STRIP_BATCH; i++)
            if (row + i * STRIP_GROUPS < count)
                fetched[i] = fetch(offset + i * stride);
#pragma unroll
        for (int i = 0; i < STRIP_BATCH; i++)
            if (row + i * STRIP_GROUPS < count)
                use(offset + i * stride, fetched[i]);
    }
}

/* The two halves of each thread's eight sums are stored in separate arrays, padded by four vectors, which keeps both
 * the writes and the reads below free of bank conflicts. */
static inline size_t reduce_shared_bytes(dim3 block)
{
    return (size_t)block.y * 2 * (block.x + 4) * sizeof(float4);
}

/* The whole block calls this. Adds the threads' sums over threadIdx.y, and stores the first `columns` of them. */
__device__ __forceinline__ void reduce_columns(const Floats<8> &sums, float *partials, int columns)
{
    float4 *shared = (float4 *)shared_memory();
    const int run = (int)blockDim.x + 4, x = (int)threadIdx.x, y = (int)threadIdx.y;
    __syncthreads();
    shared[2 * y * run + x] = make_float4(sums.at[0], sums.at[1], sums.at[2], sums.at[3]);
    shared[(2 * y + 1) * run + x] = make_float4(sums.at[4], sums.at[5], sums.at[6], sums.at[7]);
    __syncthreads();
    for (int i = y * (int)blockDim.x + x; 4 * i < columns; i += (int)(blockDim.x * blockDim.y)) {
        Floats<4> total = {};
        for (int group = 0; group < (int)blockDim.y; group++) {
            const float4 term = shared[(2 * group + i % 2) * run + i / 2];
            total += Floats<4>{{term.x, term.y, term.z, term.w}};
        }
        store(partials + 4 * i, total);
    }
}

__device__ __forceinline__ void reduce_strip(const Floats<8> &sums, float *partials, int width)
{
    const int first = 8 * STRIP_LANES * (int)blockIdx.x;
    reduce_columns(sums, partials + (int64_t)blockIdx.y * width + first, (int)min_i64(8 * STRIP_LANES, width - first));
}

struct ColumnSums {
    float *to[MAX_COLUMN_SUMS];
    int count;
};

/* The scratch memory holds [slabs, sums.count, width]; adds it to sums.to. */
void launch_add_partials(Queue *queue, ColumnSums sums, int slabs, int width);

#endif
