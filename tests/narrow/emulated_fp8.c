/* emulated_fp8.c: each producer is followed by a cast. An fp8 value times a power of two is exact in bf16, so a matmul
 * converts its operands to bf16 and runs on the ordinary CPU kernel. */
#include <stdlib.h>

#include "tests/narrow/emulation.h"
#include "tests/narrow/fp8.h"
#include "util/memory.h"

static Ops plain;
static uint8_t fp8_of_bf16[2][UINT16_MAX + 1]; /* by format */

static void cast(const void *x, int64_t count, Fp8Copy copy)
{
    if (!copy.values)
        return;
    const uint16_t *halves = x;
    const Fp8Scale scale = *copy.scale;
    float amax = *copy.amax;
    for (int64_t i = 0; i < count; i++) {
        const float value = bf16_to_float(halves[i]);
        amax = fabsf(value) > amax ? fabsf(value) : amax;
        copy.values[i] = fp8_of_bf16[scale.format][float_to_bits(value * scale.scale) >> 16];
    }
    *copy.amax = amax;
}

/* The caller frees the result. */
static void *widen(Fp8Copy copy, int64_t count)
{
    uint16_t table[256], *halves = memory_allocate(count, sizeof *halves);
    for (int byte = 0; byte < COUNT_OF(table); byte++)
        table[byte] = bf16_from_float(fp8_to_float(copy.scale->format, (uint8_t)byte) * copy.scale->inverse);
    for (int64_t i = 0; i < count; i++)
        halves[i] = table[copy.values[i]];
    return halves;
}

static void linear(Backend *backend, const LinearOp *op)
{
    if (!op->fp8.x.values) {
        plain.linear(backend, op);
        return;
    }
    LinearOp wide = *op;
    wide.x = widen(op->fp8.x, op->rows * op->inputs);
    wide.weight = widen(op->fp8.weight, (int64_t)op->outputs * op->inputs);
    plain.linear(backend, &wide);
    free((void *)wide.x);
    free((void *)wide.weight);
}

static void linear_backward(Backend *backend, const LinearOp *op, const LinearGradients *gradients)
{
    if (!op->fp8.x.values) {
        plain.linear_backward(backend, op, gradients);
        return;
    }
    LinearOp wide = *op;
    LinearGradients wide_gradients = *gradients;
    wide.x = gradients->d_weight ? widen(op->fp8.x, op->rows * op->inputs) : NULL;
    wide.weight = widen(op->fp8.weight, (int64_t)op->outputs * op->inputs);
    wide_gradients.d_y = widen(gradients->d_y_fp8, (op->rows - 1) * linear_output_stride(op) + op->outputs);
    plain.linear_backward(backend, &wide, &wide_gradients);
    free((void *)wide.x);
    free((void *)wide.weight);
    free((void *)wide_gradients.d_y);
}

static void norm(Backend *backend, const NormOp *op)
{
    plain.norm(backend, op);
    cast(op->y, op->rows * op->width, op->y_fp8);
}

static void norm_backward(Backend *backend, const NormOp *op, const NormGradients *gradients)
{
    plain.norm_backward(backend, op, gradients);
    cast(gradients->d_x ? gradients->d_x : gradients->d_y, op->rows * op->width, gradients->d_x_fp8);
}

static void activation(Backend *backend, const ActivationOp *op)
{
    plain.activation(backend, op);
    cast(op->y, op->rows * op->width, op->y_fp8);
}

static void activation_backward(Backend *backend, const ActivationOp *op, const ActivationGradients *gradients)
{
    plain.activation_backward(backend, op, gradients);
    cast(gradients->d_y, op->rows * op->width, gradients->d_x_fp8);
}

static void gate(Backend *backend, const GateOp *op)
{
    plain.gate(backend, op);
    cast(op->y, op->rows * op->width, op->y_fp8);
}

static void gate_backward(Backend *backend, const GateOp *op, const GateGradients *gradients)
{
    plain.gate_backward(backend, op, gradients);
    cast(gradients->d_x, 2 * op->rows * op->width, gradients->d_x_fp8);
}

static int64_t attention_outputs(const AttentionOp *op)
{
    return (int64_t)op->rows * op->seq_len * op->heads * op->head_size;
}

static void attention(Backend *backend, const AttentionOp *op)
{
    plain.attention(backend, op);
    cast(op->y, attention_outputs(op), op->y_fp8);
}

static void attention_backward(Backend *backend, const AttentionOp *op, const AttentionGradients *gradients)
{
    plain.attention_backward(backend, op, gradients);
    cast(gradients->d_qkv, 3 * attention_outputs(op), gradients->d_qkv_fp8);
}

static void quantize(Backend *backend, const QuantizeOp *op)
{
    (void)backend;
    cast(op->x, op->rows * op->width, op->copy);
    const int64_t line = round_up(op->rows, FP8_WIDTH_MULTIPLE);
    for (int64_t column = 0; op->transposed && column < op->width; column++)
        for (int64_t row = 0; row < line; row++)
            op->transposed[column * line + row] = row < op->rows ? op->copy.values[row * op->width + column] : 0;
}

static void rescale(Backend *backend, const RescaleOp *op)
{
    (void)backend;
    for (int i = 0; i < op->count; i++) {
        float amax = 0;
        for (int rank = 0; rank < op->ranks; rank++) {
            amax = fmaxf(amax, op->maxima[rank * op->count + i]);
            op->maxima[rank * op->count + i] = 0;
        }
        op->scales[i] = fp8_next_scale(op->scales[i], amax);
    }
}

void emulate_fp8(Backend *backend)
{
    for (int half = 0; half <= UINT16_MAX; half++)
        for (Fp8Format format = FP8_E4M3; format <= FP8_E5M2; format++)
            fp8_of_bf16[format][half] = fp8_from_float(format, bf16_to_float((uint16_t)half));
    Ops *ops = &backend->ops;
    plain = *ops;
    ops->linear = linear;
    ops->linear_backward = linear_backward;
    ops->norm = norm;
    ops->norm_backward = norm_backward;
    ops->activation = activation;
    ops->activation_backward = activation_backward;
    ops->gate = gate;
    ops->gate_backward = gate_backward;
    ops->attention = attention;
    ops->attention_backward = attention_backward;
    ops->quantize = quantize;
    ops->rescale = rescale;
    backend->fp8 = true;
}
