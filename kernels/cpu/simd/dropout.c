/* dropout.c: bias, dropout and residual without the layernorm, forward and backward. */
#include "kernels/cpu/simd/kernels.h"
#include "kernels/cpu/simd/masks.h"

typedef struct {
    const DropoutOp *op;
    const DropoutGradients *gradients; /* NULL in the forward pass */
} Job;

static void drop_row(const void *context, int64_t row, float *sums, bool bf16)
{
    (void)sums;
    const DropoutOp op = *((const Job *)context)->op;
    const DropoutGradients *gradients = ((const Job *)context)->gradients;
    const uint32_t threshold = op.dropout.threshold;
    _Alignas(Vector) uint8_t bytes[OPS_MAX_NORM_WIDTH];
    if (threshold) {
        const uint32_t token = (uint32_t)(op.row_tokens ? max_i64(op.row_tokens[row], 0) : row);
        mask_features(&op.dropout, token / (uint32_t)op.seq_len, token % (uint32_t)op.seq_len, op.width, bytes);
    }
    void *x = gradients ? gradients->d_x : op.x;
    for (int i = 0; i < op.width; i += LANES) {
        const int count = lanes_at(i, op.width);
        const int64_t at = row * op.width + i;
        Vector value = tensor_load(x, at, count, bf16);
        value += gradients ? tensor_load(gradients->d_sum, at, count, bf16) : floats_load(op.bias + i, count);
        if (threshold)
            value *= mask_factors(words_from_bytes(bytes + i), threshold, dropout_scale(threshold));
        tensor_store(x, at, value, count, bf16);
        if (!gradients)
            tensor_store(op.sum, at, value + tensor_load(op.residual, at, count, bf16), count, bf16);
    }
}

void SIMD(cpu_dropout_backward)(Backend *backend, const DropoutOp *op, const DropoutGradients *gradients)
{
    rows_run(cpu_of(backend),
             &(RowJob){.rows = op->rows, .width = op->width, .function = drop_row, .context = &(Job){op, gradients}});
}

void SIMD(cpu_dropout)(Backend *backend, const DropoutOp *op)
{
    SIMD(cpu_dropout_backward)(backend, op, NULL);
}
