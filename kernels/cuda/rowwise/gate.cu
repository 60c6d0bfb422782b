/* gate.cu: y = dropout(activation(a) * b), where a row of x is a and then b, and its backward pass.
 *
 * Threads  A thread takes four vectors of eight elements of y, a block apart, to amortise its integer divisions and its
 *          atomic update of an fp8 copy's amax. No shared memory.
 * Bytes    An element of y costs two reads and a write forward, and three reads and two writes backward. Bandwidth sets
 *          the time. */
#include "kernels/cuda/common/activation.cuh"
#include "kernels/cuda/common/dropout.cuh"
#include "kernels/cuda/common/launch.cuh"
#include "kernels/cuda/common/output.cuh"

constexpr int GATE_THREADS = 256, GATE_ROUNDS = 4, GATE_STRIDE = 8 * GATE_THREADS;

/* The eight elements of y from (row, column), or their gradients. */
template <typename T, Activation KIND, bool BACKWARD, typename FORMAT>
static __device__ __forceinline__ void gate_vector(const GateOp &op, const GateGradients &gradients, int row,
                                                   int column, Output<T, FORMAT> &output)
{
    const int64_t start = (int64_t)row * op.width, offset = start + column;
    const int64_t first = offset + start, second = first + op.width;
    const Packed<T> packed_a = load_packed((const T *)op.x + first), packed_b = load_packed((const T *)op.x + second);
    Floats<8> a = unpack(packed_a), b = unpack(packed_b);
    Floats<8> factors = BACKWARD ? load((const T *)gradients.d_y + offset) : b;
    if (op.dropout.threshold)
        drop_features(op, *op.dropout.header, dropout_scale(op.dropout.threshold), row, column, factors);
#pragma unroll
    for (int i = 0; i < 8; i++) {
        const ActivationResult result = activate<KIND>(a.at[i]);
        a.at[i] = result.derivative * b.at[i] * factors.at[i];
        b.at[i] = result.value * factors.at[i];
    }
    if constexpr (BACKWARD) {
        output.store_either(gradients.d_x, first, a);
        output.store_either(gradients.d_x, second, b);
    } else {
        output.store_either(op.y, offset, b);
    }
}

template <typename T, Activation KIND, bool BACKWARD>
static __global__ void __launch_bounds__(GATE_THREADS) gate_kernel(GateOp op, GateGradients gradients)
{
    Output<T, std::conditional_t<BACKWARD, E5m2, E4m3>> output(BACKWARD ? gradients.d_x_fp8 : op.y_fp8);
    const int64_t offset = (int64_t)blockIdx.x * GATE_ROUNDS * GATE_STRIDE + 8 * threadIdx.x;
    const int row_step = GATE_STRIDE / op.width, column_step = GATE_STRIDE % op.width;
    int row = (int)(offset / op.width), column = (int)(offset - (int64_t)row * op.width);
#pragma unroll 1
    for (int round = 0; round < GATE_ROUNDS && row < op.rows; round++) {
        gate_vector<T, KIND, BACKWARD>(op, gradients, row, column, output);
        row += row_step, column += column_step;
        if (column >= op.width)
            row++, column -= op.width;
    }
    output.finish();
}

template <bool BACKWARD>
static void launch_either(Queue *queue, const GateOp *op, GateGradients gradients)
{
    with_element_type(queue, [&](auto element) {
        using T = decltype(element);
        const auto kernel = op->activation == ACTIVATION_GELU_ERF ? gate_kernel<T, ACTIVATION_GELU_ERF, BACKWARD>
                                                                  : gate_kernel<T, ACTIVATION_GELU_TANH, BACKWARD>;
        launch(queue, kernel, blocks_for(op->rows * op->width, GATE_ROUNDS * GATE_STRIDE), GATE_THREADS, 0, *op,
               gradients);
    });
}

void launch_gate(Queue *queue, const GateOp *op)
{
    launch_either<false>(queue, op, {});
}

void launch_gate_backward(Queue *queue, const GateOp *op, const GateGradients *gradients)
{
    launch_either<true>(queue, op, *gradients);
}
