/* linear_activation.c: a linear layer with its bias and activation, and the backward pass from the next linear layer.
 *
 * Unfused, the matmul's result is rounded before the activation reads it, and the next layer's input gradient is
 * rounded before it is multiplied by the derivative. A fused kernel rounds neither, but may store the derivative
 * rounded. The bounds allow all three roundings. */
#include "tests/ops/cases.h"

typedef struct {
    int64_t rows;
    int32_t inputs, width;
    Activation activation;
    bool no_d_bias, fp8;
} Shape;

typedef struct {
    LinearActivationOp op;
    LinearActivationGradients gradients;
} Call;

/* GELU's derivative is at most 1.13, and its second derivative at most 0.8. */
static const double MAX_DERIVATIVE = 1.13, MAX_SECOND_DERIVATIVE = 0.8;

static void forward(Backend *backend, const void *call)
{
    backend->ops.linear_activation(backend, &((const Call *)call)->op);
}

static void backward(Backend *backend, const void *call)
{
    backend->ops.linear_activation_backward(backend, &((const Call *)call)->op, &((const Call *)call)->gradients);
}

static Expected product_of(const Shape *shape, const Buffer *operand, int64_t row, const double *weights, int64_t step)
{
    const double *values = &operand->before[row * shape->inputs];
    Expected product = reference_dot(0, values, 1, weights, step, shape->inputs);
    if (shape->fp8)
        product.tolerance += fp8_sum_tolerance(values, 1, weights, step, shape->inputs);
    return maybe_rounded(operand->precision, product);
}

static Expected input_of(const Shape *shape, const Buffer *x, const Buffer *weight, const Buffer *bias, int64_t index)
{
    const int64_t row = index / shape->width, column = index % shape->width;
    const Expected product = product_of(shape, x, row, &weight->before[column * shape->inputs], 1);
    return (Expected){product.value + bias->before[column], product.tolerance + FP32_UNIT * fabs(bias->before[column])};
}

static void check(const Target *target, const void *given)
{
    const Shape *shape = given;
    const int64_t rows = shape->rows, count = rows * shape->width;
    const int32_t inputs = shape->inputs, width = shape->width;
    Rig *rig = rig_begin(target);
    Buffer *x = rig_tensor(rig, "x", rows * inputs, 1);
    Buffer *weight = rig_tensor(rig, "weight", (int64_t)width * inputs, 1.5 / sqrt(inputs));
    const Buffer *bias = rig_floats(rig, "bias", width, 0.5);
    const Buffer *saved = rig_private(rig, "saved", count * precision_bytes(x->precision));
    Output y = rig_output(rig, "y", count, FP8_E4M3, shape->fp8);
    Call call = {.op = {.linear = {.rows = rows, .inputs = inputs, .outputs = width, .y = saved->device},
                        .activation = {rows, width, shape->activation, saved->device, bias->device, y.tensor->device,
                                       y.fp8.copy}}};
    rig_set_operands(rig, &call.op.linear, x, weight, shape->fp8);
    rig_run(rig, forward, &call);
    for (int64_t i = 0; i < count; i++) {
        const Expected input = input_of(shape, x, weight, bias, i);
        rig_expect_output(&y, i,
                          (Expected){reference_activation(shape->activation, input.value),
                                     MAX_DERIVATIVE * input.tolerance + 8 * FP32_UNIT * fmax(fabs(input.value), 1)});
    }
    rig_expect_amax(&y.fp8);

    Buffer *next = rig_tensor(rig, "next weight", weight->count, 0.3), *d_z = rig_tensor(rig, "d_z", x->count, 1);
    Output d_x = rig_output(rig, "d_x", count, FP8_E5M2, shape->fp8);
    Buffer *d_bias = shape->no_d_bias ? NULL : rig_floats(rig, "d_bias", width, 3);
    call.gradients = (LinearActivationGradients){.next = {.rows = rows, .inputs = width, .outputs = inputs},
                                                 .d_z = d_z->device,
                                                 .activation = {d_x.tensor->device, device_of(d_bias), d_x.fp8.copy}};
    rig_set_operands(rig, &call.gradients.next, NULL, next, shape->fp8);
    if (shape->fp8) {
        call.gradients.next.fp8.x = y.fp8.copy;
        call.gradients.d_z_fp8 = rig_fp8_input(rig, d_z, FP8_E5M2);
    }
    rig_run(rig, backward, &call);
    for (int column = 0; column < width; column++) {
        Sum sum = {0};
        sum_add(&sum, input_at(d_bias, column), 0);
        for (int64_t row = 0; row < rows; row++) {
            const Expected input = input_of(shape, x, weight, bias, row * width + column);
            const Expected derivative =
                maybe_rounded(x->precision, (Expected){reference_derivative(shape->activation, input.value),
                                                       MAX_SECOND_DERIVATIVE * input.tolerance + 32 * FP32_UNIT});
            const Expected d_y = product_of(shape, d_z, row, &next->before[column], width);
            const Expected result = {d_y.value * derivative.value,
                                     (fabs(d_y.value) + d_y.tolerance) * derivative.tolerance +
                                         fabs(derivative.value) * d_y.tolerance};
            rig_expect_output(&d_x, row * width + column, result);
            sum_add(&sum, result.value, result.tolerance);
        }
        if (d_bias)
            rig_expect(d_bias, column, sum_result(sum));
    }
    rig_expect_amax(&d_x.fp8);
    rig_end(rig);
}

/* rows, inputs, width, activation, no d_bias, fp8 */
const Case linear_activation_cases[] = {
    {"linear and activation, the smallest", check, &(Shape){1, 8, 32, ACTIVATION_GELU_ERF, false, false}},
    {"linear and activation, an odd width", check, &(Shape){19, 24, 40, ACTIVATION_GELU_ERF, false, false}},
    {"linear and activation, whole tiles", check, &(Shape){256, 128, 256, ACTIVATION_GELU_ERF, false, false}},
    {"linear and activation, ragged tiles", check, &(Shape){131, 72, 160, ACTIVATION_GELU_ERF, false, false}},
    {"linear and activation, tanh GELU", check, &(Shape){70, 200, 288, ACTIVATION_GELU_TANH, false, false}},
    {"linear and activation, no d_bias", check, &(Shape){129, 64, 128, ACTIVATION_GELU_ERF, true, false}},
    {"linear and activation, many inputs", check, &(Shape){37, 1032, 160, ACTIVATION_GELU_ERF, false, false}},
    {"linear and activation, more tiles than a GPU has room for", check,
     &(Shape){52003, 16, 32, ACTIVATION_GELU_ERF, false, false}},
    {"linear and activation, fp8", check, &(Shape){131, 144, 288, ACTIVATION_GELU_ERF, false, true}},
    {"linear and activation, fp8, many inputs", check, &(Shape){37, 1040, 96, ACTIVATION_GELU_TANH, false, true}},
    {0},
};
