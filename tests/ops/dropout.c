/* dropout.c: bias, dropout and residual without a layernorm, and the backward pass. */
#include "tests/ops/cases.h"

enum { SEQ_LEN = 11 };

typedef struct {
    int64_t rows;
    int32_t width;
    double dropout;
    bool scattered; /* rows are tokens from anywhere in the batch, some BATCH_SPARE */
} Shape;

typedef struct {
    DropoutOp op;
    DropoutGradients gradients;
    const int32_t *tokens;
} Call;

static void forward(Backend *backend, const void *call)
{
    backend->ops.dropout(backend, &((const Call *)call)->op);
}

static void backward(Backend *backend, const void *call)
{
    backend->ops.dropout_backward(backend, &((const Call *)call)->op, &((const Call *)call)->gradients);
}

static Expected dropped(const Call *call, int64_t index, double a, double b)
{
    const int64_t row = index / call->op.width, token = call->tokens ? max_i64(call->tokens[row], 0) : row;
    const double factor =
        rig_feature_factor(&call->op.dropout, token / SEQ_LEN, token % SEQ_LEN, (int)(index % call->op.width));
    return (Expected){factor * (a + b), 3 * FP32_UNIT * factor * (fabs(a) + fabs(b))};
}

static void check(const Target *target, const void *described)
{
    const Shape *shape = described;
    const int64_t count = shape->rows * shape->width;
    Rig *rig = rig_begin(target);
    Buffer *x = rig_tensor(rig, "x", count, 1), *sum = rig_blank_tensor(rig, "sum", count);
    const Buffer *bias = rig_floats(rig, "bias", shape->width, 0.5), *residual = rig_tensor(rig, "residual", count, 1);
    const Buffer *tokens = shape->scattered ? rig_indices(rig, "tokens", shape->rows) : NULL;
    for (int64_t row = 0; tokens && row < shape->rows; row++)
        ((int32_t *)tokens->bytes)[row] = row % 5 == 2 ? BATCH_SPARE : rig_below(rig, 900);
    Call call = {.op = {shape->rows, shape->width, x->device, bias->device, residual->device, sum->device,
                        rig_dropout(rig, shape->dropout), SEQ_LEN, device_of(tokens)},
                 .tokens = tokens ? tokens->bytes : NULL};
    rig_run(rig, forward, &call);
    for (int64_t i = 0; i < count; i++) {
        const Expected kept = dropped(&call, i, x->before[i], bias->before[i % shape->width]);
        rig_expect(x, i, kept);
        rig_expect(
            sum, i,
            (Expected){kept.value + residual->before[i], 2 * kept.tolerance + FP32_UNIT * fabs(residual->before[i])});
    }

    Buffer *d_x = rig_tensor(rig, "d_x", count, 1);
    const Buffer *d_sum = rig_tensor(rig, "d_sum", count, 1);
    call.op.x = call.op.sum = NULL;
    call.gradients = (DropoutGradients){d_sum->device, d_x->device};
    rig_run(rig, backward, &call);
    for (int64_t i = 0; i < count; i++)
        rig_expect(d_x, i, dropped(&call, i, d_x->before[i], d_sum->before[i]));
    rig_end(rig);
}

const Case dropout_cases[] = {
    {"dropout, off", check, &(Shape){3, 8, 0, false}},
    {"dropout, half a group", check, &(Shape){67, 72, 0.3, false}},
    {"dropout, base's width, scattered rows", check, &(Shape){29, 768, 0.1, true}},
    {"dropout, the widest", check, &(Shape){3, OPS_MAX_NORM_WIDTH, 0.5, false}},
    {0},
};
