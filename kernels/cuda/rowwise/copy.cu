/* copy.cu: kernels that only move, round or add values. A thread takes one vector, and bandwidth sets the time. */
#include "kernels/cuda/common/launch.cuh"
#include "kernels/cuda/common/vector.cuh"

constexpr int COPY_THREADS = 256;

static __device__ __forceinline__ int64_t thread_number()
{
    return (int64_t)blockIdx.x * COPY_THREADS + threadIdx.x;
}

static __global__ void compiled_sm_kernel(int32_t *sm)
{
    *sm = compiled_sm();
}

void launch_compiled_sm(Queue *queue, int32_t *sm)
{
    launch(queue, compiled_sm_kernel, 1, 1, 0, sm);
}

template <typename T>
static __global__ void __launch_bounds__(COPY_THREADS) convert_kernel(T *to, const float *from, int64_t count)
{
    const int64_t offset = 4 * thread_number();
    if (offset < count)
        store(to + offset, load<4>(from + offset));
}

void launch_convert(Queue *queue, void *to, const float *from, int64_t count)
{
    with_element_type(queue, [&](auto element) {
        using T = decltype(element);
        launch(queue, convert_kernel<T>, blocks_for(count / 4, COPY_THREADS), COPY_THREADS, 0, (T *)to, from, count);
    });
}

/* Rows are `vectors` 16-byte vectors long. Without indices, every row is a copy of the first. */
static __global__ void __launch_bounds__(COPY_THREADS)
    gather_kernel(uint4 *y, const uint4 *x, const int32_t *indices, int64_t rows, int vectors)
{
    const int64_t row = thread_number() / vectors, column = thread_number() - row * vectors;
    if (row >= rows)
        return;
    const int64_t source = indices ? indices[row] : 0;
    store_16_bytes(y + thread_number(),
                   source == BATCH_SPARE ? make_uint4(0, 0, 0, 0) : load_16_bytes(x + source * vectors + column));
}

void launch_gather(Queue *queue, const GatherOp *op)
{
    const int vectors = (int)(op->width * precision_bytes(queue->precision) / 16);
    launch(queue, gather_kernel, blocks_for(op->rows * vectors, COPY_THREADS), COPY_THREADS, 0, (uint4 *)op->y,
           (const uint4 *)op->x, op->indices, op->rows, vectors);
}

void launch_repeat_row(Queue *queue, void *y, int64_t rows, int32_t width, const void *row)
{
    const GatherOp op = {rows, width, row, nullptr, y};
    launch_gather(queue, &op);
}

static __global__ void __launch_bounds__(COPY_THREADS)
    add_fp16_chunks_kernel(float *sums, const Fp16 *chunks, int chunk_count, int64_t count)
{
    const int64_t offset = 4 * thread_number();
    if (offset >= count)
        return;
    Floats<4> total = load<4>(sums + offset);
#pragma unroll 4
    for (int chunk = 0; chunk < chunk_count; chunk++)
        total += load<4>(chunks + chunk * count + offset);
    store(sums + offset, total);
}

void launch_add_fp16_chunks(Queue *queue, float *sums, const void *chunks, int chunk_count, int64_t count)
{
    launch(queue, add_fp16_chunks_kernel, blocks_for(count / 4, COPY_THREADS), COPY_THREADS, 0, sums,
           (const Fp16 *)chunks, chunk_count, count);
}
