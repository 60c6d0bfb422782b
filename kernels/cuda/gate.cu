/* gate.cu: y = dropout(activation(a) * b), where a row of x is a and then b, and its backward pass.
 *
 * Threads  A thread takes eight elements of a row of y, and issues all its loads first. No shared memory.
 * Bytes    An element of y costs two reads and a write forward, and three reads and two writes backward. Bandwidth sets
 *          the time. */
#include "kernels/cuda/activation.cuh"
#include "kernels/cuda/dropout.cuh"
#include "kernels/cuda/launch.cuh"

constexpr int GATE_THREADS = 256;

template <typename T, Activation KIND, bool BACKWARD>
static __global__ void __launch_bounds__(GATE_THREADS) gate_kernel(GateOp op, GateGradients gradients)
{
    const int64_t offset = 8 * ((int64_t)blockIdx.x * GATE_THREADS + threadIdx.x), row = offset / op.width;
    const int64_t first = offset + row * op.width, second = first + op.width;
    if (row >= op.rows)
        return;
    const Packed<T> packed_a = load_packed((const T *)op.x + first), packed_b = load_packed((const T *)op.x + second);
    Floats<8> factors = {{1, 1, 1, 1, 1, 1, 1, 1}};
    if constexpr (BACKWARD)
        factors = load((const T *)gradients.d_y + offset);
    if (op.dropout.threshold)
        drop_features(op, *op.dropout.header, dropout_scale(op.dropout.threshold), (int)row,
                      (int)(offset - row * op.width), factors);
    Floats<8> a = unpack(packed_a), b = unpack(packed_b);
#pragma unroll
    for (int i = 0; i < 8; i++) {
        const Curve curve = activate<KIND>(a.at[i]);
        a.at[i] = (BACKWARD ? curve.slope : curve.value) * b.at[i] * factors.at[i];
        b.at[i] = curve.value * factors.at[i];
    }
    if constexpr (BACKWARD) {
        store((T *)gradients.d_x + first, a);
        store((T *)gradients.d_x + second, b);
    } else {
        store((T *)op.y + offset, a);
    }
}

template <bool BACKWARD>
static void launch_either(Queue *queue, const GateOp *op, GateGradients gradients)
{
    with_element_type(queue, [&](auto element) {
        using T = decltype(element);
        const auto kernel = op->activation == ACTIVATION_GELU_ERF ? gate_kernel<T, ACTIVATION_GELU_ERF, BACKWARD>
                                                                  : gate_kernel<T, ACTIVATION_GELU_TANH, BACKWARD>;
        launch(queue, kernel, blocks_for(op->rows * op->width / 8, GATE_THREADS), GATE_THREADS, 0, *op, gradients);
    });
}

void launch_gate(Queue *queue, const GateOp *op)
{
    launch_either<false>(queue, op, {});
    launch_fp8_copy(queue, op->y, op->rows, op->width, FP8_E4M3, op->y_fp8);
}

void launch_gate_backward(Queue *queue, const GateOp *op, const GateGradients *gradients)
{
    launch_either<true>(queue, op, *gradients);
    launch_fp8_copy(queue, gradients->d_x, op->rows, 2 * op->width, FP8_E5M2, gradients->d_x_fp8);
}
