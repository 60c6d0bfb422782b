/* emulated_fp16.c: matmuls whose accumulators are rounded to fp16 after every 8 terms, as on Turing's tensor cores.
 * Later cards add 16 at a time, and so round half as often. One thread does the work. */
#include <stdlib.h>

#include "tests/narrow/emulation.h"
#include "util/half.h"
#include "util/memory.h"

enum { TERMS = 8, LANES = 16, TILE_ROWS = 4, TILE_VECTORS = 4, TILE_COLUMNS = TILE_VECTORS * LANES };

typedef float Floats __attribute__((vector_size(LANES * sizeof(float)), aligned(sizeof(float))));
typedef int32_t Words __attribute__((vector_size(LANES * sizeof(float))));

/* Element [line][term] is values[line * line_step + term * term_step] times the factor. */
typedef struct {
    const float *values;
    int64_t lines, line_step, term_step;
    float factor;
} Operand;

static Ops plain;
static float gradient_scale;

/* Adding 1.5 * 2^(exponent + 13) pushes out the bits that fp16 lacks. Below 2^-14 its numbers are evenly spaced. */
static inline Floats round_to_fp16(Floats x)
{
    const int32_t smallest_normal = 113 << 23;
    const Words exponent = (Words)x & 0x7f800000, is_subnormal = exponent < smallest_normal;
    const Floats shift =
        (Floats)(((exponent & ~is_subnormal) | (smallest_normal & is_subnormal)) + (13 << 23 | 1 << 22));
    return x + shift - shift;
}

/* [lines / group][terms][group], in fp16's values and padded with zeros. The caller frees it. */
static float *pack(Operand operand, int64_t terms, int group)
{
    const int64_t depth = round_up(terms, TERMS), count = round_up(operand.lines, group) * depth;
    float *packed = memory_allocate(count, sizeof *packed);
    for (int64_t first = 0; first < operand.lines; first += group) {
        const int64_t lines = min_i64(group, operand.lines - first);
        for (int64_t term = 0; term < terms; term++)
            for (int64_t line = 0; line < lines; line++)
                packed[first * depth + term * group + line] =
                    operand.values[(first + line) * operand.line_step + term * operand.term_step];
    }
    for (Floats *vector = (Floats *)packed; vector < (Floats *)(packed + count); vector++)
        *vector = round_to_fp16(*vector * operand.factor);
    return packed;
}

static void multiply_tile(Floats sums[restrict TILE_ROWS][TILE_VECTORS], const float *a, const Floats *b, int64_t depth)
{
    for (int64_t first = 0; first < depth; first += TERMS) {
        for (int row = 0; row < TILE_ROWS; row++) {
            for (int vector = 0; vector < TILE_VECTORS; vector++) {
                Floats sum = sums[row][vector];
                for (int64_t term = first; term < first + TERMS; term++)
                    sum += a[term * TILE_ROWS + row] * b[term * TILE_VECTORS + vector];
                sums[row][vector] = round_to_fp16(sum);
            }
        }
    }
}

/* d[i * stride + j] += the fp16 sum of a[i][term] * b[j][term], divided by a's factor. */
static void add_product(float *d, int64_t stride, Operand a, Operand b, int64_t terms)
{
    const int64_t depth = round_up(terms, TERMS);
    float *packed_a = pack(a, terms, TILE_ROWS), *packed_b = pack(b, terms, TILE_COLUMNS);
    for (int64_t left = 0; left < b.lines; left += TILE_COLUMNS) {
        for (int64_t top = 0; top < a.lines; top += TILE_ROWS) {
            Floats sums[TILE_ROWS][TILE_VECTORS] = {0};
            multiply_tile(sums, packed_a + top * depth, (const Floats *)(packed_b + left * depth), depth);
            for (int64_t row = 0; row < min_i64(TILE_ROWS, a.lines - top); row++) {
                const float *line = (const float *)sums[row];
                float *to = d + (top + row) * stride + left;
                for (int64_t column = 0, end = min_i64(TILE_COLUMNS, b.lines - left); column < end; column++)
                    to[column] += line[column] * (fabsf(line[column]) > 65504 ? INFINITY : 1 / a.factor);
            }
        }
    }
    free(packed_a);
    free(packed_b);
}

static void linear(Backend *backend, const LinearOp *op)
{
    if (!op->fp16_accumulation) {
        plain.linear(backend, op);
        return;
    }
    float *y = op->y;
    const float *bias = op->bias;
    const int64_t stride = linear_output_stride(op);
    for (int64_t row = 0; row < op->rows; row++)
        for (int column = 0; column < op->outputs; column++)
            y[row * stride + column] = bias ? bias[column] : 0;
    add_product(y, stride, (Operand){op->x, op->rows, op->inputs, 1, 1},
                (Operand){op->weight, op->outputs, op->inputs, 1, 1}, op->inputs);
}

static void linear_backward(Backend *backend, const LinearOp *op, const LinearGradients *gradients)
{
    if (!op->fp16_accumulation) {
        plain.linear_backward(backend, op, gradients);
        return;
    }
    const float *x = op->x, *d_y = gradients->d_y;
    const int64_t stride = linear_output_stride(op);
    if (gradients->d_bias)
        plain.linear_backward(backend, op, &(LinearGradients){.d_y = d_y, .d_bias = gradients->d_bias});
    for (int64_t first = 0; gradients->d_weight && first < op->rows; first += OPS_FP16_CHUNK_ROWS)
        add_product(gradients->d_weight, op->inputs,
                    (Operand){d_y + first * stride, op->outputs, 1, stride, gradient_scale},
                    (Operand){x + first * op->inputs, op->inputs, 1, op->inputs, 1},
                    min_i64(op->rows - first, OPS_FP16_CHUNK_ROWS));
    if (!gradients->d_x)
        return;
    if (!gradients->add_to_d_x)
        backend->runtime.zero(backend, gradients->d_x, op->rows * op->inputs * (int64_t)sizeof(float));
    add_product(gradients->d_x, op->inputs, (Operand){d_y, op->rows, stride, 1, gradient_scale},
                (Operand){op->weight, op->inputs, 1, op->inputs, 1}, op->outputs);
}

void emulate_fp16_accumulation(Backend *backend, float loss_scale)
{
    plain = backend->ops;
    gradient_scale = loss_scale;
    backend->ops.linear = linear;
    backend->ops.linear_backward = linear_backward;
}
