/* dropout.cu: bias + dropout + residual without the layernorm, for a layer that has an adapter in between.
 *
 * Threads  A thread takes eight elements of a row, and issues both its loads first. No shared memory.
 * Bytes    An element costs two reads and two writes forward, and two reads and a write backward. */
#include "kernels/cuda/common/dropout.cuh"
#include "kernels/cuda/common/launch.cuh"

constexpr int DROPOUT_THREADS = 256;

/* Forward, `other` is the residual. Backward, x is its own gradient and `other` is the sum's. */
template <typename T, bool BACKWARD>
static __global__ void __launch_bounds__(DROPOUT_THREADS) dropout_kernel(DropoutOp op, T *x, const T *other)
{
    const int64_t offset = 8 * ((int64_t)blockIdx.x * DROPOUT_THREADS + threadIdx.x), row = offset / op.width;
    const int column = (int)(offset - row * op.width);
    if (row >= op.rows)
        return;
    const Packed<T> own = load_packed(x + offset), beside = load_packed(other + offset);
    Floats<8> values = unpack(own);
    values += BACKWARD ? unpack(beside) : load(op.bias + column);
    if (op.dropout.threshold)
        drop_features(op, *op.dropout.header, dropout_scale(op.dropout.threshold), (int)row, column, values);
    store(x + offset, values);
    if constexpr (!BACKWARD) {
        values += unpack(beside);
        store((T *)op.sum + offset, values);
    }
}

template <bool BACKWARD>
static void launch_either(Queue *queue, const DropoutOp *op, void *x, const void *other)
{
    with_element_type(queue, [&](auto element) {
        using T = decltype(element);
        launch(queue, dropout_kernel<T, BACKWARD>, blocks_for(op->rows * op->width / 8, DROPOUT_THREADS),
               DROPOUT_THREADS, 0, *op, (T *)x, (const T *)other);
    });
}

void launch_dropout(Queue *queue, const DropoutOp *op)
{
    launch_either<false>(queue, op, op->x, op->residual);
}

void launch_dropout_backward(Queue *queue, const DropoutOp *op, const DropoutGradients *gradients)
{
    launch_either<true>(queue, op, gradients->d_x, gradients->d_sum);
}
