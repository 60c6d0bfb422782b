/* norm.c: bias, dropout, residual and layernorm in one, and its backward pass.
 *
 * Each stage is compared with a reference that starts from what the stage before stored, so that no bound has to
 * cover another's error. */
#include <stdlib.h>

#include "tests/ops/cases.h"
#include "util/memory.h"

enum { SEQ_LEN = 13 };

typedef struct {
    int64_t rows;
    int32_t width;
    bool bias, residual, dropout_last;
    bool no_beta, d_sum;
    bool scattered; /* rows are tokens from anywhere in the batch, some BATCH_SPARE */
    bool zero_row;  /* as in an unused slot: no variance, and no gradient */
    bool fp8;       /* with copies of y and of x's gradient */
    double dropout; /* its probability */
    double offset;  /* added to x */
    double epsilon; /* 0 for BERT's */
} Shape;

typedef struct {
    const Shape *shape;
    NormOp op;
    NormGradients gradients;
    const int32_t *tokens;
    Buffer *x, *bias, *residual, *gamma, *beta, *y, *mean, *rstd, *d_y, *d_sum, *d_x, *d_gamma, *d_beta, *d_bias;
    Fp8Output y_fp8, d_x_fp8;
} Call;

static void forward(Backend *backend, const void *call)
{
    backend->ops.norm(backend, &((const Call *)call)->op);
}

static void backward(Backend *backend, const void *call)
{
    backend->ops.norm_backward(backend, &((const Call *)call)->op, &((const Call *)call)->gradients);
}

/* Of the dropout before the sum, or of the one after the layernorm. */
static double factor(const Call *call, bool last, int64_t row, int feature)
{
    const int64_t token = call->tokens ? max_i64(call->tokens[row], 0) : row;
    if (last != call->op.dropout_last)
        return 1;
    return rig_feature_factor(&call->op.dropout, token / SEQ_LEN, token % SEQ_LEN, feature);
}

static void expect_forward_row(Call *call, int64_t row)
{
    const int width = call->op.width;
    const int64_t start = row * width;
    const double *stored = call->x->after + start;
    Sum total = {0};
    for (int i = 0; i < width; i++) {
        const double kept = factor(call, false, row, i);
        Sum sum = {0};
        sum_add(&sum, kept * call->x->before[start + i], 0);
        sum_add(&sum, kept * input_at(call->bias, i), 0);
        sum_add(&sum, input_at(call->residual, start + i), 0);
        rig_expect(call->x, start + i, sum_result(sum));
        sum_add(&total, stored[i] / width, 0);
    }
    const Expected mean = sum_result(total);
    rig_expect(call->mean, row, mean);

    double variance = call->op.epsilon;
    for (int i = 0; i < width; i++)
        variance += (stored[i] - mean.value) * (stored[i] - mean.value) / width;
    const double mean_error = call->mean->after[row] - mean.value, rstd = 1 / sqrt(variance);
    const double relative_tolerance = sum_unit(width) + mean_error * mean_error / variance;
    rig_expect(call->rstd, row, (Expected){rstd, rstd * relative_tolerance});

    for (int i = 0; i < width; i++) {
        const double kept = factor(call, true, row, i), gain = kept * call->rstd->after[row] * call->gamma->before[i];
        Sum sum = {0};
        sum_add(&sum, gain * stored[i], 0);
        sum_add(&sum, -gain * call->mean->after[row], 0);
        sum_add(&sum, kept * input_at(call->beta, i), 0);
        rig_expect(call->y, start + i, sum_result(sum));
        rig_expect_fp8(&call->y_fp8, start + i, sum_result(sum));
    }
}

typedef struct {
    Sum gamma, beta, bias;
} Column;

static Expected normalized(const Call *call, int64_t row, int feature)
{
    const double x = call->x->before[row * call->op.width + feature];
    const double mean = call->mean->before[row], rstd = call->rstd->before[row];
    return (Expected){(x - mean) * rstd, 2 * FP32_UNIT * (fabs(x) + fabs(mean)) * rstd};
}

static void expect_backward_row(Call *call, int64_t row, Column *columns)
{
    const int width = call->op.width;
    const int64_t start = row * width;
    double scaled[OPS_MAX_NORM_WIDTH];
    Sum plain_sum = {0}, weighted_sum = {0};
    for (int i = 0; i < width; i++) {
        const double d_y = call->d_y->before[start + i] * factor(call, true, row, i);
        const Expected unit = normalized(call, row, i);
        scaled[i] = d_y * call->gamma->before[i];
        sum_add(&columns[i].gamma, d_y * unit.value, fabs(d_y) * unit.tolerance);
        sum_add(&columns[i].beta, d_y, 0);
        sum_add(&plain_sum, scaled[i] / width, 0);
        sum_add(&weighted_sum, scaled[i] * unit.value / width, fabs(scaled[i]) * unit.tolerance / width);
    }
    const Expected plain = sum_result(plain_sum), weighted = sum_result(weighted_sum);
    const double rstd = call->rstd->before[row];
    for (int i = 0; i < width; i++) {
        const Expected unit = normalized(call, row, i);
        Sum sum = {0};
        sum_add(&sum, rstd * scaled[i], 0);
        sum_add(&sum, -rstd * plain.value, rstd * plain.tolerance);
        sum_add(&sum, -rstd * unit.value * weighted.value,
                rstd * (fabs(unit.value) * weighted.tolerance + unit.tolerance * fabs(weighted.value)));
        if (call->d_sum)
            sum_add(&sum, call->d_sum->before[start + i], 0);
        const Expected d_sum = sum_result(sum);
        const double kept = factor(call, false, row, i);
        rig_expect(call->d_y, start + i, d_sum);
        const Expected d_x = {kept * d_sum.value, kept * d_sum.tolerance};
        if (call->d_x && !call->shape->fp8)
            rig_expect(call->d_x, start + i, d_x);
        rig_expect_fp8(&call->d_x_fp8, start + i, d_x);
        sum_add(&columns[i].bias, d_x.value, d_x.tolerance);
    }
}

static void expect_added(Buffer *gradient, int index, Sum sum)
{
    sum_add(&sum, gradient->before[index], 0);
    rig_expect(gradient, index, sum_result(sum));
}

static void check_backward(Rig *rig, Call *call)
{
    const Shape *shape = call->shape;
    call->d_y = rig_tensor(rig, "d_y", call->x->count, 1);
    for (int i = 0; shape->zero_row && i < shape->width; i++)
        call->d_y->before[i] = 0;
    call->d_x = shape->dropout && !shape->dropout_last ? rig_blank_tensor(rig, "d_x", call->x->count) : NULL;
    if (call->d_x)
        call->d_x->is_scratch = shape->fp8;
    call->d_x_fp8 = rig_fp8_output(rig, "d_x", call->x->count, FP8_E5M2, shape->fp8);
    call->d_gamma = rig_floats(rig, "d_gamma", shape->width, 3);
    call->d_sum = shape->d_sum ? rig_tensor(rig, "d_sum", call->x->count, 1) : NULL;
    call->d_beta = shape->no_beta ? NULL : rig_floats(rig, "d_beta", shape->width, 3);
    call->d_bias = shape->bias ? rig_floats(rig, "d_bias", shape->width, 3) : NULL;
    call->op.y = NULL;
    call->gradients = (NormGradients){.d_y = call->d_y->device,
                                      device_of(call->d_x),
                                      call->d_gamma->device,
                                      device_of(call->d_beta),
                                      device_of(call->d_bias),
                                      device_of(call->d_sum),
                                      call->d_x_fp8.copy};
    rig_run(rig, backward, call);
    Column *columns = memory_allocate(shape->width, sizeof *columns);
    for (int64_t row = 0; row < shape->rows; row++)
        expect_backward_row(call, row, columns);
    for (int i = 0; i < shape->width; i++) {
        expect_added(call->d_gamma, i, columns[i].gamma);
        if (call->d_beta)
            expect_added(call->d_beta, i, columns[i].beta);
        if (call->d_bias)
            expect_added(call->d_bias, i, columns[i].bias);
    }
    rig_expect_amax(&call->d_x_fp8);
    free(columns);
}

static void scatter_rows(Rig *rig, Call *call)
{
    const Buffer *buffer = rig_indices(rig, "row_tokens", call->op.rows);
    int32_t *tokens = buffer->bytes;
    for (int64_t row = 0; row < call->op.rows; row++)
        tokens[row] = row % 5 == 3 ? BATCH_SPARE : rig_below(rig, BATCH_MAX_TOKENS);
    call->tokens = tokens;
    call->op.row_tokens = buffer->device;
}

static void check(const Target *target, const void *given)
{
    const Shape *shape = given;
    const int64_t count = shape->rows * shape->width;
    Rig *rig = rig_begin(target);
    Call call = {.shape = shape};
    call.x = rig_tensor(rig, "x", count, 2);
    for (int64_t i = 0; i < count; i++)
        call.x->before[i] = shape->zero_row && i < shape->width ? 0 : call.x->before[i] + shape->offset;
    call.bias = shape->bias ? rig_floats(rig, "bias", shape->width, 1) : NULL;
    call.residual = shape->residual ? rig_tensor(rig, "residual", count, 1) : NULL;
    call.gamma = rig_floats(rig, "gamma", shape->width, 1);
    call.beta = shape->no_beta ? NULL : rig_floats(rig, "beta", shape->width, 1);
    call.y = rig_blank_tensor(rig, "y", count);
    call.y_fp8 = rig_fp8_output(rig, "y", count, FP8_E4M3, shape->fp8);
    call.mean = rig_blank_floats(rig, "mean", shape->rows);
    call.rstd = rig_blank_floats(rig, "rstd", shape->rows);
    call.op = (NormOp){.rows = shape->rows,
                       .width = shape->width,
                       .epsilon = shape->epsilon ? (float)shape->epsilon : 1e-12f,
                       .x = call.x->device,
                       .bias = device_of(call.bias),
                       .residual = device_of(call.residual),
                       .gamma = call.gamma->device,
                       .beta = device_of(call.beta),
                       .y = call.y->device,
                       .mean = call.mean->device,
                       .rstd = call.rstd->device,
                       .dropout = rig_dropout(rig, shape->dropout),
                       .dropout_last = shape->dropout_last,
                       .seq_len = SEQ_LEN,
                       .y_fp8 = call.y_fp8.copy};
    if (shape->scattered)
        scatter_rows(rig, &call);
    rig_run(rig, forward, &call);
    for (int64_t row = 0; row < shape->rows; row++)
        expect_forward_row(&call, row);
    rig_expect_amax(&call.y_fp8);
    check_backward(rig, &call);
    rig_end(rig);
}

#define FUSED .bias = true, .residual = true
#define PRE_NORM .residual = true, .no_beta = true, .d_sum = true

const Case norm_cases[] = {
    {"norm, the smallest", check, &(Shape){.rows = 1, .width = 8}},
    {"norm, with a row of zeros", check, &(Shape){.rows = 7, .width = 128, .zero_row = true}},
    {"norm, bias alone and a large epsilon", check, &(Shape){.rows = 9, .width = 40, .bias = true, .epsilon = 0.5}},
    {"norm, residual alone", check, &(Shape){.rows = 5, .width = 256, .residual = true, .dropout = 0.1}},
    {"norm, no dropout", check, &(Shape){.rows = 35, .width = 264, FUSED}},
    {"norm, half a group of dropout", check, &(Shape){.rows = 67, .width = 72, FUSED, .dropout = 0.3}},
    {"norm, base's width", check, &(Shape){.rows = 29, .width = 768, FUSED, .dropout = 0.1}},
    {"norm, large's width", check, &(Shape){.rows = 14, .width = 1024, FUSED, .dropout = 0.1}},
    {"norm, just past large's width", check, &(Shape){.rows = 6, .width = 1032, FUSED, .dropout = 0.1}},
    {"norm, the widest", check, &(Shape){.rows = 5, .width = OPS_MAX_NORM_WIDTH, FUSED, .dropout = 0.1}},
    {"norm, many rows", check, &(Shape){.rows = 32811, .width = 8, FUSED, .dropout = 0.1}},
    {"norm, scattered rows", check, &(Shape){.rows = 43, .width = 136, FUSED, .dropout = 0.5, .scattered = true}},
    {"norm, dropout last", check, &(Shape){.rows = 31, .width = 520, .dropout = 0.2, .dropout_last = true}},
    {"norm, dropout last but off", check, &(Shape){.rows = 3, .width = 24, .dropout_last = true}},
    {"norm, no beta", check, &(Shape){.rows = 70, .width = 72, .no_beta = true}},
    {"norm, pre-norm", check, &(Shape){.rows = 37, .width = 768, PRE_NORM}},
    {"norm, pre-norm, dropout", check, &(Shape){.rows = 45, .width = 136, PRE_NORM, .dropout = 0.3}},
    {"norm, a large mean", check, &(Shape){.rows = 10, .width = 384, FUSED, .offset = 400}},
    {"norm, fp8 copies", check, &(Shape){.rows = 29, .width = 768, FUSED, .fp8 = true, .dropout = 0.1}},
    {"norm, fp8 copies, pre-norm", check, &(Shape){.rows = 37, .width = 144, PRE_NORM, .fp8 = true}},
    {"norm, fp8 copies, wide", check, &(Shape){.rows = 6, .width = 1040, FUSED, .fp8 = true, .dropout = 0.1}},
    {0},
};
