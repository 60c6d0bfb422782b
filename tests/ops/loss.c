/* loss.c: cross-entropy, its tally, and the gradient that it leaves in place of the logits. */
#include "tests/ops/cases.h"

typedef struct {
    int64_t rows;
    int32_t classes, width;
    double stddev, offset; /* of the logits */
    double unused_fraction;
    float weight, loss_scale; /* a negative weight for none */
} Shape;

typedef struct {
    Tally tally;
    double loss_tolerance;
} Total;

static void cross_entropy(Backend *backend, const void *op)
{
    backend->ops.cross_entropy(backend, op);
}

/* In a quarter of the rows the label has the largest logit. In half, it ties with a class before or after it. */
static int32_t make_row(Rig *rig, const Shape *shape, int64_t row, double *logits)
{
    for (int i = 0; i < shape->width; i++)
        logits[i] = i < shape->classes ? logits[i] + shape->offset : 30000;
    if (random_uniform(&rig->random) < shape->unused_fraction)
        return BATCH_SPARE;
    const int32_t label = row == 0 ? shape->classes - 1 : rig_below(rig, shape->classes);
    const double top = shape->offset + 3.5 * shape->stddev;
    if (row % 4 != 3)
        logits[label] = top;
    if (row % 4 == 1 || row % 4 == 2)
        logits[rig_below(rig, shape->classes)] = top;
    return label;
}

static void expect_row(const Shape *shape, Buffer *buffer, int64_t row, int32_t label, Total *total)
{
    const double *logits = buffer->before + row * shape->width, scale = (double)shape->weight * shape->loss_scale;
    int best = 0;
    for (int i = 1; i < shape->classes; i++)
        best = logits[i] > logits[best] ? i : best;
    double sum = 0;
    for (int i = 0; i < shape->classes; i++)
        sum += exp(logits[i] - logits[best]);
    const double log_sum = logits[best] + log(sum);
    const double log_tolerance = sum_unit(shape->classes) + 4 * FP32_UNIT * fabs(log_sum);
    if (label != BATCH_SPARE) {
        total->tally.loss += log_sum - logits[label];
        total->tally.correct += label == best;
        total->tally.count++;
        total->loss_tolerance += log_tolerance + sum_unit(shape->rows) * (log_sum - logits[label]);
    }
    for (int i = 0; i < shape->width && shape->weight >= 0; i++) {
        Sum gradient = {0};
        if (label != BATCH_SPARE && i < shape->classes) {
            const double share = scale * exp(logits[i] - log_sum);
            sum_add(&gradient, share, share * (log_tolerance + 4 * FP32_UNIT * fabs(logits[i])) + scale * 0x1p-120);
            sum_add(&gradient, i == label ? -scale : 0, 0);
        }
        rig_expect(buffer, row * shape->width + i, sum_result(gradient));
    }
}

static void check(const Target *target, const void *given)
{
    const Shape *shape = given;
    Rig *rig = rig_begin(target);
    Total total = {.tally = {.loss = 12.5, .correct = 5000000000, .count = 6000000000}};
    Buffer *logits = rig_tensor(rig, "logits", shape->rows * shape->width, shape->stddev);
    Buffer *tally = rig_bytes(rig, "tally", &total.tally, sizeof total.tally);
    const Buffer *labels = rig_indices(rig, "labels", shape->rows);
    int32_t *label_of = labels->bytes;
    for (int64_t row = 0; row < shape->rows; row++)
        label_of[row] = make_row(rig, shape, row, logits->before + row * shape->width);
    const Buffer *weight = shape->weight < 0 ? NULL : rig_bytes(rig, "weight", &shape->weight, sizeof(float));
    const Buffer *loss_scale = weight ? rig_bytes(rig, "loss_scale", &shape->loss_scale, sizeof(float)) : NULL;
    rig_run(rig, cross_entropy,
            &(CrossEntropyOp){shape->rows, shape->classes, shape->width, logits->device, labels->device,
                              device_of(weight), device_of(loss_scale), tally->device});
    for (int64_t row = 0; row < shape->rows; row++)
        expect_row(shape, logits, row, label_of[row], &total);
    const Tally *found = rig_result(tally);
    assert_int_equal(found->count, total.tally.count);
    assert_int_equal(found->correct, total.tally.correct);
    if (!(fabs(found->loss - total.tally.loss) <= total.loss_tolerance))
        fail_msg("the loss is %.12g, not %.12g within %.3g", found->loss, total.tally.loss, total.loss_tolerance);
    rig_end(rig);
}

/* rows, classes, width, stddev, offset, unlabelled fraction, weight, loss scale */
const Case loss_cases[] = {
    {"cross-entropy, two classes", check, &(Shape){37, 2, 8, 1, 0, 0.2, 0.03f, 1}},
    {"cross-entropy, no padding", check, &(Shape){13, 256, 256, 2, 0, 0, 0.1f, 1}},
    {"cross-entropy, padded classes and a loss scale", check, &(Shape){29, 1003, 1024, 2, 0, 0.3, 0.04f, 4096}},
    {"cross-entropy, BERT's vocabulary", check, &(Shape){5, 30522, 30592, 3, 0, 0.1, 0.2f, 1024}},
    {"cross-entropy, a very large vocabulary", check, &(Shape){2, 120001, 120064, 3, 0, 0, 0.5f, 1024}},
    {"cross-entropy, large logits", check, &(Shape){16, 301, 384, 200, 3000, 0, 1, 1}},
    {"cross-entropy, all logits far below zero", check, &(Shape){8, 77, 128, 4, -500, 0, 1, 1}},
    {"cross-entropy, many rows", check, &(Shape){1031, 11, 16, 1, 0, 0.1, 0.001f, 256}},
    {"cross-entropy, no labels", check, &(Shape){6, 50, 56, 1, 0, 1, 0, 1}},
    {"cross-entropy, the tally alone", check, &(Shape){21, 515, 640, 2, 0, 0.2, -1, 0}},
    {0},
};
