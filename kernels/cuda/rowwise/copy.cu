/* copy.cu: kernels that only move, round or add values. Unless noted, a thread takes one vector. Bandwidth sets the
 * time. */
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

/* Rows are `vectors` 16-byte vectors long and `stride` apart. Without indices, every row is a copy of the first. */
static __global__ void __launch_bounds__(COPY_THREADS)
    gather_kernel(uint4 *y, const uint4 *x, const int32_t *indices, int64_t rows, int vectors, int stride)
{
    const int64_t row = thread_number() / vectors, column = thread_number() - row * vectors;
    if (row >= rows)
        return;
    const int64_t source = indices ? indices[row] : 0;
    store_16_bytes(y + row * stride + column,
                   source == BATCH_SPARE ? make_uint4(0, 0, 0, 0) : load_16_bytes(x + source * stride + column));
}

/* A warp takes a row, so that a spare one, as most are, costs one load. */
template <typename T>
static __global__ void __launch_bounds__(COPY_THREADS) gather_add_kernel(GatherOp op)
{
    const int64_t row = thread_number() / 32;
    const int64_t source = row < op.rows ? op.indices[row] : BATCH_SPARE;
    if (source == BATCH_SPARE)
        return;
    const T *x = (const T *)op.x + source * gather_stride(&op);
    T *y = (T *)op.y + row * gather_stride(&op);
    for (int column = 8 * ((int)threadIdx.x % 32); column < op.width; column += 8 * 32) {
        Floats<8> sum = load(y + column);
        sum += load(x + column);
        store(y + column, sum);
    }
}

void launch_gather(Queue *queue, const GatherOp *op)
{
    if (op->add_to_y)
        return with_element_type(queue, [&](auto element) {
            launch(queue, gather_add_kernel<decltype(element)>, blocks_for(op->rows, COPY_THREADS / 32), COPY_THREADS,
                   0, *op);
        });
    const int per_vector = 16 / (int)precision_bytes(queue->precision), vectors = op->width / per_vector;
    launch(queue, gather_kernel, blocks_for(op->rows * vectors, COPY_THREADS), COPY_THREADS, 0, (uint4 *)op->y,
           (const uint4 *)op->x, op->indices, op->rows, vectors, gather_stride(op) / per_vector);
}

void launch_repeat_row(Queue *queue, void *y, int64_t rows, int32_t width, int32_t stride, const void *row)
{
    const GatherOp op = {rows, width, row, nullptr, y, stride, false};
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
