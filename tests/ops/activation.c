/* activation.c: the elementwise operations: bias with an activation, and rounding. */
#include "tests/ops/cases.h"

typedef struct {
    int64_t rows;
    int32_t width;
    Activation activation;
    double stddev;
    bool no_d_bias, no_bias;
} Shape;

typedef struct {
    ActivationOp op;
    ActivationGradients gradients;
} Call;

static void forward(Backend *backend, const void *call)
{
    backend->ops.activation(backend, &((const Call *)call)->op);
}

static void backward(Backend *backend, const void *call)
{
    backend->ops.activation_backward(backend, &((const Call *)call)->op, &((const Call *)call)->gradients);
}

double reference_activation(Activation activation, double x)
{
    if (activation == ACTIVATION_TANH)
        return tanh(x);
    if (activation == ACTIVATION_GELU_ERF)
        return x * (1 + erf(x / sqrt(2))) / 2;
    return x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2;
}

/* By central differences, which are good to 1e-9 here and share no formula with a kernel. */
double reference_derivative(Activation activation, double x)
{
    const double step = 1e-5 * fmax(1, fabs(x) / 10);
    return (reference_activation(activation, x + step) - reference_activation(activation, x - step)) / (2 * step);
}

/* erf and tanh may be off by a few units in the last place of 1. The two GELUs differ by a hundred times more. */
static void check(const Target *target, const void *given)
{
    const Shape *shape = given;
    const int64_t count = shape->rows * shape->width;
    Rig *rig = rig_begin(target);
    const Buffer *x = rig_tensor(rig, "x", count, shape->stddev),
                 *bias = shape->no_bias ? NULL : rig_floats(rig, "bias", shape->width, 0.5);
    Buffer *y = rig_blank_tensor(rig, "y", count);
    Call call = {.op = {shape->rows, shape->width, shape->activation, x->device, device_of(bias), .y = y->device}};
    rig_run(rig, forward, &call);
    for (int64_t i = 0; i < count; i++) {
        const double input = x->before[i] + input_at(bias, i % shape->width);
        const double size = shape->activation == ACTIVATION_TANH ? 1 : fabs(input);
        rig_expect(y, i, (Expected){reference_activation(shape->activation, input), 8 * FP32_UNIT * size});
    }

    Buffer *d_y = rig_tensor(rig, "d_y", count, 1);
    Buffer *d_bias = shape->no_d_bias ? NULL : rig_floats(rig, "d_bias", shape->width, 3);
    call.op.y = NULL;
    call.gradients = (ActivationGradients){.d_y = d_y->device, .d_bias = device_of(d_bias)};
    rig_run(rig, backward, &call);
    for (int column = 0; column < shape->width; column++) {
        Sum sum = {0};
        sum_add(&sum, input_at(d_bias, column), 0);
        for (int64_t i = column; i < count; i += shape->width) {
            const Expected d_x = {d_y->before[i] *
                                      reference_derivative(shape->activation, x->before[i] + input_at(bias, column)),
                                  32 * FP32_UNIT * fabs(d_y->before[i])};
            rig_expect(d_y, i, d_x);
            sum_add(&sum, d_x.value, d_x.tolerance);
        }
        if (d_bias)
            rig_expect(d_bias, column, sum_result(sum));
    }
    rig_end(rig);
}

typedef struct {
    Buffer *to, *from;
} Conversion;

static void convert(Backend *backend, const void *call)
{
    const Conversion *conversion = call;
    backend->ops.convert(backend, conversion->to->device, conversion->from->device, conversion->to->count);
}

static void check_convert(const Target *target, const void *count)
{
    const double ties_and_edges[] = {1 + 0x1p-8, 1 + 0x3p-8, -1 - 0x1p-11, 1 + 0x3p-11,
                                     65519,      -65520,     0x3p-25,      INFINITY};
    Rig *rig = rig_begin(target);
    Conversion call = {.from = rig_floats(rig, "from", *(const int64_t *)count, 10)};
    call.to = rig_blank_tensor(rig, "to", call.from->count);
    for (int i = 0; i < COUNT_OF(ties_and_edges); i++)
        call.from->before[i] = ties_and_edges[i];
    rig_run(rig, convert, &call);
    rig_result(call.to);
    for (int64_t i = 0; i < call.to->count; i++)
        if (call.to->after[i] != round_to(target->precision, call.from->before[i]))
            fail_msg("%a became %a", call.from->before[i], call.to->after[i]);
    rig_end(rig);
}

const Case activation_cases[] = {
    {"activation, erf GELU", check, &(Shape){37, 264, ACTIVATION_GELU_ERF, 2, false, false}},
    {"activation, tanh GELU", check, &(Shape){67, 72, ACTIVATION_GELU_TANH, 2, false, false}},
    {"activation, tanh", check, &(Shape){5, 136, ACTIVATION_TANH, 2, false, false}},
    {"activation, erf GELU, large inputs", check, &(Shape){9, 40, ACTIVATION_GELU_ERF, 300, false, false}},
    {"activation, tanh GELU, large inputs", check, &(Shape){9, 40, ACTIVATION_GELU_TANH, 300, false, false}},
    {"activation, tanh, large inputs", check, &(Shape){9, 40, ACTIVATION_TANH, 300, false, false}},
    {"activation, no d_bias", check, &(Shape){1, 8, ACTIVATION_GELU_ERF, 1, true, false}},
    {"activation, no bias", check, &(Shape){5, 24, ACTIVATION_GELU_ERF, 1, true, true}},
    {"activation, many rows", check, &(Shape){65611, 8, ACTIVATION_GELU_ERF, 1, false, false}},
    {"activation, wide", check, &(Shape){3, 4104, ACTIVATION_GELU_TANH, 1, false, false}},
    {"convert, ties and edges", check_convert, &(int64_t){8}},
    {"convert, many", check_convert, &(int64_t){70008}},
    {0},
};
