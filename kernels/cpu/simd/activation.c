/* activation.c: bias and activation, forward and backward. The backward pass recomputes the function from x. */
#include "kernels/cpu/simd/functions.h"
#include "kernels/cpu/simd/kernels.h"

typedef struct {
    const ActivationOp *op;
    void *d_y;
} Job;

INLINE ActivationResult evaluate(Activation activation, Vector x)
{
    if (activation == ACTIVATION_GELU_ERF)
        return vector_gelu_erf(x);
    return activation == ACTIVATION_GELU_TANH ? vector_gelu_tanh(x) : vector_tanh(x);
}

INLINE Vector load_biased(const ActivationOp *op, int64_t row, int column, bool bf16)
{
    const int count = lanes_at(column, op->width);
    const Vector x = tensor_load(op->x, row * op->width + column, count, bf16);
    return op->bias ? x + floats_load(op->bias + column, count) : x;
}

static void forward_row(const void *context, int64_t row, float *sums, bool bf16)
{
    (void)sums;
    const ActivationOp op = *(const ActivationOp *)context;
    for (int i = 0; i < op.width; i += LANES) {
        const int count = lanes_at(i, op.width);
        const Vector x = load_biased(&op, row, i, bf16);
        tensor_store(op.y, row * op.width + i, evaluate(op.activation, x).value, count, bf16);
    }
}

static void backward_row(const void *context, int64_t row, float *sums, bool bf16)
{
    const Job *job = context;
    const ActivationOp op = *job->op;
    void *d_y = tensor_at(job->d_y, row * op.width, bf16);
    for (int i = 0; i < op.width; i += LANES) {
        const int count = lanes_at(i, op.width);
        const Vector x = load_biased(&op, row, i, bf16);
        const Vector d_x = tensor_load(d_y, i, count, bf16) * evaluate(op.activation, x).derivative;
        tensor_store(d_y, i, d_x, count, bf16);
        floats_add(sums + i, d_x, count);
    }
}

void SIMD(cpu_activation)(Backend *backend, const ActivationOp *op)
{
    rows_run(cpu_of(backend), &(RowJob){.rows = op->rows, .width = op->width, .function = forward_row, .context = op});
}

void SIMD(cpu_activation_backward)(Backend *backend, const ActivationOp *op, const ActivationGradients *gradients)
{
    const Job job = {op, gradients->d_y};
    rows_run(cpu_of(backend), &(RowJob){op->rows, op->width, backward_row, &job, 1, {gradients->d_bias}});
}
