/* activation.cu: y = activation(x + bias), and its backward pass with the bias gradient.
 *
 * Threads  Strips (columns.cuh), so a thread keeps its eight biases and their gradients in registers.
 * Bytes    An element costs one read and one write forward, two reads and one write backward. Bandwidth sets the time.
 * Numbers  erf is formula 7.1.26 of Abramowitz and Stegun, within 1.5e-7. Its exponential is also the normal density
 *          that the derivative needs. */
#include "kernels/cuda/columns.cuh"

struct Curve {
    float value, slope;
};

template <Activation KIND>
static __device__ __forceinline__ Curve activate(float x)
{
    if constexpr (KIND == ACTIVATION_GELU_ERF) {
        const float t = fast_reciprocal(fmaf(fabsf(x), 0.3275911f * 0.70710678f, 1));
        const float bell = fast_exp2(x * x * (-0.5f * LOG2_E));
        const float series =
            t * (0.127414796f + t * (-0.142248368f + t * (0.7107068705f + t * (-0.7265760135f + t * 0.5307027145f))));
        const float tail = series * bell, below = x > 0 ? 1 - tail : tail;
        return {x * below, fmaf(x * 0.39894228f, bell, below)};
    } else if constexpr (KIND == ACTIVATION_GELU_TANH) {
        /* (1 + tanh(u)) / 2 is the logistic function of 2u. */
        constexpr float LINEAR = 2 * 0.79788456f, CUBIC = LINEAR * 0.044715f;
        const float odds = fast_exp2(fminf(x * fmaf(x * x, -CUBIC * LOG2_E, -LINEAR * LOG2_E), 126));
        const float gate = fast_reciprocal(1 + odds), rest = odds * gate; /* 1 - gate would cancel */
        return {x * gate, fmaf(x * gate * rest, fmaf(x * x, 3 * CUBIC, LINEAR), gate)};
    } else {
        const float y = tanhf(x);
        return {y, 1 - y * y};
    }
}

template <typename T, Activation KIND>
static __global__ void __launch_bounds__(STRIP_THREADS) activation_kernel(ActivationOp op, int slab_rows)
{
    if (strip_column() >= op.width)
        return;
    const Floats<8> bias = load(op.bias + strip_column());
    for_strip_rows(
        op.rows, op.width, slab_rows, [&](int64_t offset) { return load_packed((const T *)op.x + offset); },
        [&](int64_t offset, const Packed<T> &x) {
            Floats<8> y = unpack(x);
#pragma unroll
            for (int i = 0; i < 8; i++)
                y.at[i] = activate<KIND>(y.at[i] + bias.at[i]).value;
            store((T *)op.y + offset, y);
        });
}

template <typename T, Activation KIND>
static __global__ void __launch_bounds__(STRIP_THREADS)
    activation_backward_kernel(ActivationOp op, T *d_y, int slab_rows, float *partials)
{
    struct Inputs {
        Packed<T> x, d_y;
    };
    Floats<8> d_bias = {};
    if (strip_column() < op.width) {
        const Floats<8> bias = load(op.bias + strip_column());
        for_strip_rows(
            op.rows, op.width, slab_rows,
            [&](int64_t offset) {
                return Inputs{load_packed((const T *)op.x + offset), load_packed(d_y + offset)};
            },
            [&](int64_t offset, const Inputs &inputs) {
                const Floats<8> x = unpack(inputs.x);
                Floats<8> d_x = unpack(inputs.d_y);
#pragma unroll
                for (int i = 0; i < 8; i++)
                    d_x.at[i] *= activate<KIND>(x.at[i] + bias.at[i]).slope;
                d_bias += d_x;
                store(d_y + offset, d_x);
            });
    }
    fold_strip(d_bias, partials, op.width);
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
        launch(queue, kernel, strips.grid, strips.block, fold_shared_bytes(strips.block), *op, (T *)gradients->d_y,
               strips.slab_rows, queue->scratch);
    });
    if (gradients->d_bias)
        launch_add_partials(queue, {{gradients->d_bias}, 1}, (int)strips.grid.y, op->width);
}
