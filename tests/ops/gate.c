/* gate.c: the gated activation with its dropout, and its backward pass. */
#include "tests/ops/cases.h"

enum { SEQ_LEN = 11 };

typedef struct {
    int64_t rows;
    int32_t width;
    Activation activation;
    double stddev, dropout;
    bool scattered; /* rows are tokens from anywhere in the batch, some BATCH_SPARE */
    bool fp8;
} Shape;

typedef struct {
    GateOp op;
    GateGradients gradients;
    const int32_t *tokens;
} Call;

static void forward(Backend *backend, const void *call)
{
    backend->ops.gate(backend, &((const Call *)call)->op);
}

static void backward(Backend *backend, const void *call)
{
    backend->ops.gate_backward(backend, &((const Call *)call)->op, &((const Call *)call)->gradients);
}

static double kept(const Call *call, int64_t index)
{
    const int64_t row = index / call->op.width, token = call->tokens ? max_i64(call->tokens[row], 0) : row;
    return rig_feature_factor(&call->op.dropout, token / SEQ_LEN, token % SEQ_LEN, (int)(index % call->op.width));
}

/* The activation's tolerances are those of activation.c, and two multiplications add a rounding each. */
static Expected value_times(Activation activation, double a, double factor)
{
    return (Expected){reference_activation(activation, a) * factor, 10 * FP32_UNIT * fabs(a * factor)};
}

static void check(const Target *target, const void *given)
{
    const Shape *shape = given;
    const int64_t width = shape->width, count = shape->rows * width;
    Rig *rig = rig_begin(target);
    const Buffer *x = rig_tensor(rig, "x", 2 * count, shape->stddev);
    const Buffer *tokens = shape->scattered ? rig_indices(rig, "row_tokens", shape->rows) : NULL;
    for (int64_t row = 0; tokens && row < shape->rows; row++)
        ((int32_t *)tokens->bytes)[row] = row % 5 == 3 ? BATCH_SPARE : rig_below(rig, BATCH_MAX_TOKENS);
    Output y = rig_output(rig, "y", count, FP8_E4M3, shape->fp8);
    Call call = {.op = {shape->rows, shape->width, shape->activation, x->device, y.tensor->device,
                        rig_dropout(rig, shape->dropout), SEQ_LEN, device_of(tokens), y.fp8.copy},
                 .tokens = tokens ? tokens->bytes : NULL};
    rig_run(rig, forward, &call);
    for (int64_t i = 0; i < count; i++) {
        const double *a = &x->before[i + i / width * width];
        rig_expect_output(&y, i, value_times(shape->activation, *a, a[width] * kept(&call, i)));
    }
    rig_expect_amax(&y.fp8);

    const Buffer *d_y = rig_tensor(rig, "d_y", count, 1);
    Output d_x = rig_output(rig, "d_x", 2 * count, FP8_E5M2, shape->fp8);
    call.op.y = NULL;
    call.gradients = (GateGradients){d_y->device, d_x.tensor->device, d_x.fp8.copy};
    rig_run(rig, backward, &call);
    for (int64_t i = 0; i < count; i++) {
        const int64_t first = i + i / width * width;
        const double a = x->before[first], factor = d_y->before[i] * kept(&call, i);
        const double weight = factor * x->before[first + width];
        rig_expect_output(
            &d_x, first,
            (Expected){reference_derivative(shape->activation, a) * weight, 34 * FP32_UNIT * fabs(weight)});
        rig_expect_output(&d_x, first + width, value_times(shape->activation, a, factor));
    }
    rig_expect_amax(&d_x.fp8);
    rig_end(rig);
}

const Case gate_cases[] = {
    {"gate, the smallest", check, &(Shape){1, 8, ACTIVATION_GELU_ERF, 2, 0, false, false}},
    {"gate, erf GELU", check, &(Shape){37, 264, ACTIVATION_GELU_ERF, 2, 0, false, false}},
    {"gate, tanh GELU, dropout", check, &(Shape){67, 72, ACTIVATION_GELU_TANH, 2, 0.3, false, false}},
    {"gate, large inputs", check, &(Shape){9, 40, ACTIVATION_GELU_ERF, 40, 0, false, false}},
    {"gate, scattered rows", check, &(Shape){43, 136, ACTIVATION_GELU_ERF, 1, 0.5, true, false}},
    {"gate, the widest", check, &(Shape){2, OPS_MAX_GATE_WIDTH, ACTIVATION_GELU_ERF, 1, 0.1, false, false}},
    {"gate, fp8 copies", check, &(Shape){37, 272, ACTIVATION_GELU_ERF, 1, 0.1, false, true}},
    {0},
};
