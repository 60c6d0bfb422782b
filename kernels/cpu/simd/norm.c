/* norm.c: bias, dropout, residual and layernorm, forward and backward. A row is read from memory once and kept in the
 * first-level cache as fp32. Variance is taken about the mean, since E[x^2] - E[x]^2 cancels when the mean is large. */
#include "kernels/cpu/simd/kernels.h"
#include "kernels/cpu/simd/masks.h"

enum { MAX_VECTORS = OPS_MAX_NORM_WIDTH / LANES };

_Static_assert(OPS_MAX_NORM_WIDTH % MASK_FEATURE_RUN == 0, "the last run of mask bytes fits");

typedef struct {
    bool first, last; /* whether dropout comes before or after the layernorm */
    uint32_t threshold;
    float scale;
    _Alignas(Vector) uint8_t bytes[OPS_MAX_NORM_WIDTH];
} RowMask;

static void draw_mask(const NormOp *op, int64_t row, RowMask *mask)
{
    mask->threshold = op->dropout.threshold;
    mask->first = mask->threshold && !op->dropout_last;
    mask->last = mask->threshold && op->dropout_last;
    mask->scale = dropout_scale(mask->threshold);
    if (!mask->threshold)
        return;
    const uint32_t token = (uint32_t)(op->row_tokens ? max_i64(op->row_tokens[row], 0) : row);
    mask_features(&op->dropout, token / (uint32_t)op->seq_len, token % (uint32_t)op->seq_len, op->width, mask->bytes);
}

INLINE Vector drop(const RowMask *mask, int feature, Vector value)
{
    return value * mask_factors(words_from_bytes(mask->bytes + feature), mask->threshold, mask->scale);
}

static void forward_row(const void *context, int64_t row, float *sums, bool bf16)
{
    (void)sums;
    const NormOp op = *(const NormOp *)context;
    const int64_t start = row * op.width;
    RowMask mask;
    draw_mask(&op, row, &mask);
    Vector values[MAX_VECTORS], total = {0}, squares = {0};
    for (int i = 0; i < op.width; i += LANES) {
        const int count = lanes_at(i, op.width);
        Vector sum = tensor_load(op.x, start + i, count, bf16);
        if (op.bias)
            sum += floats_load(op.bias + i, count);
        if (mask.first)
            sum = drop(&mask, i, sum);
        if (op.residual)
            sum += tensor_load(op.residual, start + i, count, bf16);
        if (op.bias || mask.first || op.residual)
            sum = tensor_store(op.x, start + i, sum, count, bf16);
        values[i / LANES] = sum;
        total += sum;
    }
    const float mean = vector_sum(total) / (float)op.width;
    for (int i = 0; i < op.width; i += LANES) {
        const Vector centred = vector_keep(LANE_NUMBERS < lanes_at(i, op.width), values[i / LANES] - mean);
        squares = vector_fma(centred, centred, squares);
    }
    const float rstd = 1 / sqrtf(vector_sum(squares) / (float)op.width + op.epsilon);
    for (int i = 0; i < op.width; i += LANES) {
        const int count = lanes_at(i, op.width);
        const Vector normal = (values[i / LANES] - mean) * rstd;
        const Vector y = vector_fma(normal, floats_load(op.gamma + i, count),
                                    op.beta ? floats_load(op.beta + i, count) : (Vector){0});
        tensor_store(op.y, start + i, mask.last ? drop(&mask, i, y) : y, count, bf16);
    }
    op.mean[row] = mean;
    op.rstd[row] = rstd;
}

typedef struct {
    const NormOp *op;
    const NormGradients *gradients;
} Backward;

static void backward_row(const void *context, int64_t row, float *sums, bool bf16)
{
    const NormOp op = *((const Backward *)context)->op;
    const NormGradients gradients = *((const Backward *)context)->gradients;
    const int64_t start = row * op.width;
    const float mean = op.mean[row], rstd = op.rstd[row];
    float *d_gamma = sums, *d_beta = d_gamma + op.width, *d_bias = d_beta + op.width;
    RowMask mask;
    draw_mask(&op, row, &mask);
    Vector normals[MAX_VECTORS], d_normals[MAX_VECTORS], total = {0}, weighted = {0};
    for (int i = 0; i < op.width; i += LANES) {
        const int count = lanes_at(i, op.width);
        Vector d_y = tensor_load(gradients.d_y, start + i, count, bf16);
        if (mask.last)
            d_y = drop(&mask, i, d_y);
        const Vector normal = (tensor_load(op.x, start + i, count, bf16) - mean) * rstd;
        const Vector d_normal = d_y * floats_load(op.gamma + i, count);
        floats_add(d_gamma + i, d_y * normal, count);
        floats_add(d_beta + i, d_y, count);
        total += d_normal;
        weighted = vector_fma(d_normal, normal, weighted);
        normals[i / LANES] = normal;
        d_normals[i / LANES] = d_normal;
    }
    const float mean_d_normal = vector_sum(total) / (float)op.width,
                mean_weighted = vector_sum(weighted) / (float)op.width;
    for (int i = 0; i < op.width; i += LANES) {
        const int count = lanes_at(i, op.width);
        Vector gradient = (d_normals[i / LANES] - mean_d_normal - normals[i / LANES] * mean_weighted) * rstd;
        if (gradients.d_sum)
            gradient += tensor_load(gradients.d_sum, start + i, count, bf16);
        tensor_store(gradients.d_y, start + i, gradient, count, bf16);
        if (mask.first) {
            gradient = drop(&mask, i, gradient);
            tensor_store(gradients.d_x, start + i, gradient, count, bf16);
        }
        floats_add(d_bias + i, gradient, count);
    }
}

void SIMD(cpu_norm)(Backend *backend, const NormOp *op)
{
    rows_run(cpu_of(backend), &(RowJob){.rows = op->rows, .width = op->width, .function = forward_row, .context = op});
}

void SIMD(cpu_norm_backward)(Backend *backend, const NormOp *op, const NormGradients *gradients)
{
    const Backward backward = {op, gradients};
    const RowJob job = {op->rows,  op->width, backward_row,
                        &backward, 3,         {gradients->d_gamma, gradients->d_beta, gradients->d_bias}};
    rows_run(cpu_of(backend), &job);
}
