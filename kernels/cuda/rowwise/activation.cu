/* activation.cu: y = activation(x + bias), and its backward pass with the bias gradient.
 *
 * Threads  Strips (columns.cuh), so a thread keeps its eight biases and their gradients in registers.
 * Bytes    An element costs one read and one write forward, two reads and one write backward. Bandwidth sets the time.
 */
#include "kernels/cuda/common/activation.cuh"
#include "kernels/cuda/common/columns.cuh"
#include "kernels/cuda/common/output.cuh"

template <typename T, Activation KIND>
static __global__ void __launch_bounds__(STRIP_THREADS) activation_kernel(ActivationOp op, int slab_rows)
{
    Output<T, E4m3> output(op.y_fp8);
    if (strip_column() < op.width) {
        const Floats<8> bias = op.bias ? load(op.bias + strip_column()) : Floats<8>{};
        for_strip_rows(
            op.rows, op.width, slab_rows, [&](int64_t offset) { return load_packed((const T *)op.x + offset); },
            [&](int64_t offset, const Packed<T> &x) {
                Floats<8> y = unpack(x);
#pragma unroll
                for (int i = 0; i < 8; i++)
                    y.at[i] = activate<KIND>(y.at[i] + bias.at[i]).value;
                output.store_either(op.y, offset, y);
            });
    }
    output.finish();
}

template <typename T, Activation KIND>
static __global__ void __launch_bounds__(STRIP_THREADS)
    activation_backward_kernel(ActivationOp op, ActivationGradients gradients, int slab_rows, float *partials)
{
    struct Inputs {
        Packed<T> x, d_y;
    };
    Output<T, E5m2> output(gradients.d_x_fp8);
    Floats<8> d_bias = {};
    if (strip_column() < op.width) {
        const Floats<8> bias = op.bias ? load(op.bias + strip_column()) : Floats<8>{};
        for_strip_rows(
            op.rows, op.width, slab_rows,
            [&](int64_t offset) {
                return Inputs{load_packed((const T *)op.x + offset), load_packed((const T *)gradients.d_y + offset)};
            },
            [&](int64_t offset, const Inputs &inputs) {
                const Floats<8> x = unpack(inputs.x);
                Floats<8> d_x = unpack(inputs.d_y);
#pragma unroll
                for (int i = 0; i < 8; i++)
                    d_x.at[i] *= activate<KIND>(x.at[i] + bias.at[i]).derivative;
                d_bias += d_x;
                output.store_either(gradients.d_y, offset, d_x);
            });
    }
    output.finish();
    reduce_strip(d_bias, partials, op.width);
}

void launch_activation(Queue *queue, const ActivationOp *op)
{
    const Strips strips(op->rows, op->width);
    with_element_type(queue, [&](auto element) {
        using T = decltype(element);
        const auto kernel = op->activation == ACTIVATION_GELU_ERF    ? activation_kernel<T, ACTIVATION_GELU_ERF>
                            : op->activation == ACTIVATION_GELU_TANH ? activation_kernel<T, ACTIVATION_GELU_TANH>
                                                                     : activation_kernel<T, ACTIVATION_TANH>;
        launch(queue, kernel, strips.grid, strips.block, 0, *op, strips.slab_rows);
    });
}

void launch_activation_backward(Queue *queue, const ActivationOp *op, const ActivationGradients *gradients)
{
    const Strips strips(op->rows, op->width);
    with_element_type(queue, [&](auto element) {
        using T = decltype(element);
        const auto kernel = op->activation == ACTIVATION_GELU_ERF ? activation_backward_kernel<T, ACTIVATION_GELU_ERF>
                            : op->activation == ACTIVATION_GELU_TANH
                                ? activation_backward_kernel<T, ACTIVATION_GELU_TANH>
                                : activation_backward_kernel<T, ACTIVATION_TANH>;
        launch(queue, kernel, strips.grid, strips.block, reduce_shared_bytes(strips.block), *op, *gradients,
               strips.slab_rows, queue->scratch);
    });
    if (gradients->d_bias)
        launch_add_partials(queue, {{gradients->d_bias}, 1}, (int)strips.grid.y, op->width);
}
