/* gate.c: the gated activation with its dropout, forward and backward. */
#include "kernels/cpu/simd/functions.h"
#include "kernels/cpu/simd/kernels.h"
#include "kernels/cpu/simd/masks.h"

typedef struct {
    const GateOp *op;
    const GateGradients *gradients; /* NULL in the forward pass */
} Job;

static void gate_row(const void *context, int64_t row, float *sums, bool bf16)
{
    (void)sums;
    const GateOp op = *((const Job *)context)->op;
    const GateGradients *gradients = ((const Job *)context)->gradients;
    const uint32_t threshold = op.dropout.threshold;
    _Alignas(Vector) uint8_t bytes[OPS_MAX_GATE_WIDTH];
    if (threshold) {
        const uint32_t token = (uint32_t)(op.row_tokens ? max_i64(op.row_tokens[row], 0) : row);
        mask_features(&op.dropout, token / (uint32_t)op.seq_len, token % (uint32_t)op.seq_len, op.width, bytes);
    }
    for (int i = 0; i < op.width; i += LANES) {
        const int count = lanes_at(i, op.width);
        const int64_t at = row * op.width + i, first = at + row * op.width, second = first + op.width;
        const Vector a = tensor_load(op.x, first, count, bf16), b = tensor_load(op.x, second, count, bf16);
        const ActivationResult result = op.activation == ACTIVATION_GELU_ERF ? vector_gelu_erf(a) : vector_gelu_tanh(a);
        Vector factor = gradients ? tensor_load(gradients->d_y, at, count, bf16) : vector_splat(1);
        if (threshold)
            factor *= mask_factors(words_from_bytes(bytes + i), threshold, dropout_scale(threshold));
        if (gradients) {
            tensor_store(gradients->d_x, first, result.derivative * b * factor, count, bf16);
            tensor_store(gradients->d_x, second, result.value * factor, count, bf16);
        } else {
            tensor_store(op.y, at, result.value * b * factor, count, bf16);
        }
    }
}

void SIMD(cpu_gate_backward)(Backend *backend, const GateOp *op, const GateGradients *gradients)
{
    rows_run(cpu_of(backend),
             &(RowJob){.rows = op->rows, .width = op->width, .function = gate_row, .context = &(Job){op, gradients}});
}

void SIMD(cpu_gate)(Backend *backend, const GateOp *op)
{
    SIMD(cpu_gate_backward)(backend, op, NULL);
}
