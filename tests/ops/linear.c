/* linear.c: the linear layer and its three gradients. */
#include <stdlib.h>

#include "tests/ops/cases.h"
#include "util/memory.h"

typedef struct {
    int64_t rows;
    int32_t inputs, outputs;
    bool no_bias, no_d_x, add_to_d_x, no_d_weight, no_d_bias;
    bool fp8, fp16_accumulation;
    double mean; /* of x and d_y */
    int32_t output_stride;
} Shape;

typedef struct {
    LinearOp op;
    LinearGradients gradients;
} Call;

static void forward(Backend *backend, const void *call)
{
    backend->ops.linear(backend, &((const Call *)call)->op);
}

static void backward(Backend *backend, const void *call)
{
    backend->ops.linear_backward(backend, &((const Call *)call)->op, &((const Call *)call)->gradients);
}

Expected reference_dot(double start, const double *a, int64_t a_step, const double *b, int64_t b_step, int64_t count)
{
    Sum sum = {0};
    sum_add(&sum, start, 0);
    for (int64_t i = 0; i < count; i++)
        sum_add(&sum, a[i * a_step] * b[i * b_step], 0);
    return sum_result(sum);
}

/* start + a dot product, with the tolerance of the arithmetic that the case asks for. */
static Expected product(const Target *target, const Shape *shape, double start, const double *a, int64_t a_step,
                        const double *b, int64_t b_step, int64_t count)
{
    Expected exact = reference_dot(start, a, a_step, b, b_step, count);
    if (shape->fp8)
        exact.tolerance += fp8_sum_tolerance(a, a_step, b, b_step, count);
    if (shape->fp16_accumulation && target->precision == PRECISION_FP16) {
        /* The running sum is rounded every 8 terms, and its error grows like a random walk. */
        double squares = 0;
        for (int64_t i = 0; i < count; i++)
            squares += pow(a[i * a_step] * b[i * b_step], 2);
        const double roundings = (double)min_i64(count, OPS_FP16_CHUNK_ROWS) / 8;
        exact.tolerance +=
            rounding_unit(PRECISION_FP16) * (2 + sqrt(roundings)) * (fabs(exact.value) + 3 * sqrt(squares));
    }
    return exact;
}

/* cuBLASLt may round a matmul's result before it adds a bias or the earlier d_x. */
static Expected added_to(const Target *target, double start, Expected sum)
{
    if (start != 0 && target->backend->is_gpu)
        sum.tolerance =
            maybe_rounded(target->backend->precision, (Expected){sum.value - start, sum.tolerance}).tolerance;
    return sum;
}

static void shift(Buffer *buffer, double mean)
{
    for (int64_t i = 0; i < buffer->count; i++)
        buffer->before[i] += mean;
}

static void check(const Target *target, const void *given)
{
    const Shape *shape = given;
    const int64_t rows = shape->rows, inputs = shape->inputs, outputs = shape->outputs;
    const int64_t stride = shape->output_stride ? shape->output_stride : outputs;
    Rig *rig = rig_begin(target);
    Buffer *x = rig_tensor(rig, "x", rows * inputs, 1);
    shift(x, shape->mean);
    Buffer *weight = rig_tensor(rig, "weight", outputs * inputs, 0.3);
    const Buffer *bias = shape->no_bias ? NULL : rig_tensor(rig, "bias", outputs, 2);
    Buffer *y = stride > outputs ? rig_tensor(rig, "y", rows * stride, 1) : rig_blank_tensor(rig, "y", rows * outputs);
    Call call = {.op = {rows, shape->inputs, shape->outputs, .bias = device_of(bias), .y = y->device,
                        .fp16_accumulation = shape->fp16_accumulation, .output_stride = shape->output_stride}};
    rig_set_operands(rig, &call.op, x, weight, shape->fp8);
    rig_run(rig, forward, &call);
    double *rounded = memory_allocate(weight->count, sizeof *rounded);
    for (int64_t i = 0; i < weight->count; i++)
        rounded[i] = round_to(rig->backend->precision, weight->before[i]);
    for (int64_t i = 0; i < y->count; i++) {
        if (i % stride >= outputs) {
            rig_expect_unchanged(y, i);
            continue;
        }
        const double start = input_at(bias, i % stride);
        rig_expect(y, i,
                   added_to(target, start,
                            product(target, shape, start, &x->before[i / stride * inputs], 1,
                                    &rounded[i % stride * inputs], 1, inputs)));
    }

    Buffer *d_y = rig_tensor(rig, "d_y", rows * stride, 1), *d_x = NULL;
    shift(d_y, shape->mean);
    if (!shape->no_d_x)
        d_x = shape->add_to_d_x ? rig_tensor(rig, "d_x", x->count, 2) : rig_blank_tensor(rig, "d_x", x->count);
    Buffer *d_weight = shape->no_d_weight ? NULL : rig_floats(rig, "d_weight", weight->count, 3);
    Buffer *d_bias = shape->no_d_bias || shape->fp8 || stride > outputs ? NULL : rig_floats(rig, "d_bias", outputs, 3);
    call.op.y = NULL;
    call.gradients = (LinearGradients){shape->fp8 ? NULL : d_y->device, device_of(d_x), shape->add_to_d_x,
                                       device_of(d_weight), .d_bias = device_of(d_bias)};
    if (shape->fp8) {
        const int64_t scratch_bytes = linear_scratch_bytes(rows, shape->inputs, shape->outputs);
        call.gradients.d_y_fp8 = rig_fp8_input(rig, d_y, FP8_E5M2);
        call.gradients.scratch = rig_private(rig, "scratch", scratch_bytes)->device;
    }
    rig_run(rig, backward, &call);
    for (int64_t i = 0; d_x && i < d_x->count; i++) {
        const double start = shape->add_to_d_x ? d_x->before[i] : 0;
        rig_expect(d_x, i,
                   added_to(target, start,
                            product(target, shape, start, &d_y->before[i / inputs * stride], 1, &rounded[i % inputs],
                                    inputs, outputs)));
    }
    for (int64_t i = 0; d_weight && i < d_weight->count; i++)
        rig_expect(d_weight, i,
                   product(target, shape, d_weight->before[i], &d_y->before[i / inputs], stride, &x->before[i % inputs],
                           inputs, rows));
    for (int64_t i = 0; d_bias && i < outputs; i++)
        rig_expect(d_bias, i, reference_dot(d_bias->before[i], &d_y->before[i], outputs, &(double){1}, 0, rows));
    free(rounded);
    rig_end(rig);
}

const Case linear_cases[] = {
    {"linear, the smallest", check, &(Shape){.rows = 1, .inputs = 8, .outputs = 8}},
    {"linear, no multiple of a tile", check, &(Shape){.rows = 37, .inputs = 72, .outputs = 104}},
    {"linear, added to d_x", check, &(Shape){.rows = 131, .inputs = 136, .outputs = 56, .add_to_d_x = true}},
    {"linear, no bias", check, &(Shape){.rows = 64, .inputs = 64, .outputs = 128, .no_bias = true, .no_d_bias = true}},
    {"linear, no d_x", check, &(Shape){.rows = 13, .inputs = 40, .outputs = 8, .no_d_x = true}},
    {"linear, no d_weight", check, &(Shape){.rows = 19, .inputs = 24, .outputs = 40, .no_d_weight = true}},
    {"linear, many rows", check, &(Shape){.rows = 4103, .inputs = 16, .outputs = 24}},
    {"linear, many inputs", check, &(Shape){.rows = 15, .inputs = 3080, .outputs = 40}},
    {"linear, many outputs", check, &(Shape){.rows = 21, .inputs = 24, .outputs = 4232, .add_to_d_x = true}},
    {"linear, strided", check, &(Shape){.rows = 37, .inputs = 72, .outputs = 40, .output_stride = 120}},
    {"linear, strided, no bias, added to d_x", check,
     &(Shape){.rows = 131, .inputs = 24, .outputs = 136, .no_bias = true, .add_to_d_x = true, .output_stride = 144}},
    {"linear, strided, fp16 accumulation in chunks", check,
     &(Shape){.rows = 2 * OPS_FP16_CHUNK_ROWS + 77,
              .inputs = 8,
              .outputs = 16,
              .fp16_accumulation = true,
              .output_stride = 24}},
    {"linear, strided, fp8", check,
     &(Shape){.rows = 137, .inputs = 80, .outputs = 144, .fp8 = true, .output_stride = 208}},
    {"linear, fp16 accumulation", check,
     &(Shape){.rows = 37, .inputs = 776, .outputs = 104, .add_to_d_x = true, .fp16_accumulation = true}},
    {"linear, fp16 accumulation, a weight gradient beyond fp16's range", check,
     &(Shape){
         .rows = 2 * OPS_FP16_CHUNK_ROWS + 1031, .inputs = 16, .outputs = 24, .fp16_accumulation = true, .mean = 3}},
    {"linear, fp8, the smallest", check, &(Shape){.rows = 1, .inputs = 16, .outputs = 16, .fp8 = true}},
    {"linear, fp8, no multiple of a tile", check, &(Shape){.rows = 137, .inputs = 80, .outputs = 144, .fp8 = true}},
    {"linear, fp8, added to d_x", check,
     &(Shape){.rows = 1031, .inputs = 48, .outputs = 32, .no_bias = true, .add_to_d_x = true, .fp8 = true}},
    {0},
};
