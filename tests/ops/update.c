/* update.c: optimizer steps. The reference does not call kernels/update.h, which is under test too. */
#include <stdlib.h>

#include "tests/ops/cases.h"
#include "util/memory.h"

#define LEARNING_RATE 0.01f

enum { WHOLE = UPDATE_CHUNK_ELEMENTS, MAX_CHUNKS = 1200 };

typedef struct {
    int32_t count;
    bool decays;
    double stddev; /* of the weights */
} TestTensor;

/* Tensors smaller than, equal to and larger than one chunk, and one of zeros, for which LAMB has no trust ratio. */
static const TestTensor TENSORS[] = {{8, true, 1},    {2 * UPDATE_CHUNK_ELEMENTS + 24, true, 0.05},
                                     {264, false, 1}, {UPDATE_CHUNK_ELEMENTS, true, 3},
                                     {40, true, 0},   {1048, true, 0.3}};

typedef struct {
    OptimizerSettings settings;
    Scaler scaler;       /* before the step */
    double gradient;     /* the gradients' standard deviation, without the loss scale */
    double bad_gradient; /* if not 0, replaces one gradient */
    int32_t chunk_elements;
} Shape;

typedef struct {
    const Shape *shape;
    Buffer *master, *gradients, *first, *second, *weights, *scaler, *decision;
} State;

static void update(Backend *backend, const void *op)
{
    backend->ops.update(backend, op);
}

static void expect_scaler(const State *state, bool dynamic, bool skipped)
{
    Scaler expected = state->shape->scaler;
    expected.applied_updates += !skipped;
    expected.skipped_updates += skipped;
    if (dynamic && skipped && expected.loss_scale > 1)
        expected.loss_scale /= 2;
    expected.steps_at_scale = skipped ? 0 : expected.steps_at_scale + dynamic;
    if (expected.steps_at_scale == LOSS_SCALE_GROWTH_INTERVAL) {
        expected.steps_at_scale = 0;
        expected.loss_scale *= expected.loss_scale < (float)LOSS_SCALE_MAX ? 2 : 1;
    }
    assert_memory_equal(rig_result(state->scaler), &expected, sizeof expected);
}

static const UpdateDecision *expect_decision(const State *state, bool skipped)
{
    const Shape *shape = state->shape;
    const UpdateDecision *found = rig_result(state->decision);
    assert_int_equal(found->skipped, skipped);
    if (skipped) {
        assert_false(isfinite(found->grad_norm));
        return found;
    }
    double squares = 0;
    for (int64_t i = 0; i < state->gradients->count; i++)
        squares += state->gradients->before[i] * state->gradients->before[i];
    const double norm = sqrt(squares) / shape->scaler.loss_scale, limit = shape->settings.max_grad_norm;
    const double clip = limit > 0 ? fmin(1, limit / (norm + 1e-6)) : 1, tolerance = sum_unit(UPDATE_CHUNK_ELEMENTS);
    const double step = (double)shape->scaler.applied_updates + 1;
    assert_near("grad_norm", found->grad_norm, norm, tolerance);
    assert_near("gradient_factor", found->gradient_factor, clip / shape->scaler.loss_scale, tolerance);
    assert_near("first_correction", found->first_correction, 1 / (1 - pow(shape->settings.beta1, step)), 2 * FP32_UNIT);
    assert_near("second_correction", found->second_correction, 1 / (1 - pow(shape->settings.beta2, step)),
                2 * FP32_UNIT);
    return found;
}

/* Checks one element's moments, and returns its u. */
static Expected expect_moments(const State *state, const UpdateDecision *decision, int64_t i, double decay)
{
    const OptimizerSettings *settings = &state->shape->settings;
    const double gradient = state->gradients->before[i] * decision->gradient_factor;
    Sum first = {0}, second = {0}, direction = {0};
    sum_add(&first, settings->beta1 * state->first->before[i], 0);
    sum_add(&first, (1 - settings->beta1) * gradient, 0);
    sum_add(&second, settings->beta2 * state->second->before[i], 0);
    sum_add(&second, (1 - settings->beta2) * gradient * gradient, 0);
    rig_expect(state->first, i, sum_result(first));
    rig_expect(state->second, i, sum_result(second));
    const double divisor = sqrt(state->second->after[i] * decision->second_correction) + settings->epsilon;
    sum_add(&direction, state->first->after[i] * decision->first_correction / divisor, 0);
    sum_add(&direction, decay * state->master->before[i], 0);
    return sum_result(direction);
}

static void expect_tensor(const State *state, const UpdateDecision *decision, const TestTensor *tensor, int64_t offset)
{
    const OptimizerSettings *settings = &state->shape->settings;
    const double decay = tensor->decays ? settings->weight_decay : 0, *master = state->master->before + offset;
    Expected *directions = memory_allocate(tensor->count, sizeof *directions);
    double weight_squares = 0, direction_squares = 0;
    for (int i = 0; i < tensor->count; i++) {
        directions[i] = expect_moments(state, decision, offset + i, decay);
        weight_squares += master[i] * master[i];
        direction_squares += directions[i].value * directions[i].value;
    }
    const bool adapts = settings->kind == OPTIMIZER_LAMB && decay > 0 && weight_squares > 0;
    const double rate = LEARNING_RATE * (adapts ? sqrt(weight_squares / direction_squares) : 1);
    const double rate_tolerance = adapts ? sum_unit(tensor->count) : 2 * FP32_UNIT;
    for (int i = 0; i < tensor->count; i++) {
        const double step = rate * directions[i].value;
        const double tolerance =
            rate * directions[i].tolerance + rate_tolerance * fabs(step) + FP32_UNIT * fabs(master[i]);
        rig_expect(state->master, offset + i, (Expected){master[i] - step, tolerance});
    }
    free(directions);
}

/* Returns the number of elements. */
static int64_t add_chunks(Rig *rig, UpdateOp *op, int32_t chunk_elements)
{
    UpdateChunk chunks[MAX_CHUNKS];
    int64_t offset = 0;
    for (const TestTensor *tensor = TENSORS; tensor < TENSORS + COUNT_OF(TENSORS); offset += tensor++->count) {
        const int32_t first = op->chunk_count, end = first + (int32_t)divide_up(tensor->count, chunk_elements);
        for (int32_t done = 0; done < tensor->count; done += chunk_elements)
            chunks[op->chunk_count++] = (UpdateChunk){
                offset + done, (int32_t)min_i64(tensor->count - done, chunk_elements), tensor->decays, first, end};
    }
    op->chunks = rig_bytes(rig, "chunks", chunks, op->chunk_count * (int64_t)sizeof *chunks)->device;
    return offset;
}

static State make_state(Rig *rig, const Shape *shape, int64_t count)
{
    const double moment = shape->scaler.applied_updates ? 0.01 : 0;
    State state = {.shape = shape};
    state.master = rig_floats(rig, "master", count, 1);
    state.gradients = rig_floats(rig, "gradients", count, shape->gradient * shape->scaler.loss_scale);
    state.first = rig_floats(rig, "first_moments", count, moment);
    state.second = rig_floats(rig, "second_moments", count, moment);
    state.weights = rig->backend->precision == PRECISION_FP32 ? NULL : rig_tensor(rig, "weights", count, 0);
    state.scaler = rig_bytes(rig, "scaler", &shape->scaler, sizeof shape->scaler);
    state.decision = rig_bytes(rig, "decision", &(UpdateDecision){NAN, -1, NAN, NAN, NAN}, sizeof(UpdateDecision));
    int64_t at = 0;
    for (const TestTensor *tensor = TENSORS; tensor < TENSORS + COUNT_OF(TENSORS); tensor++) {
        for (int i = 0; i < tensor->count; i++, at++) {
            state.master->before[at] = (float)(state.master->before[at] * tensor->stddev);
            state.second->before[at] *= state.second->before[at];
            if (at % 7 == 0) /* as in the embedding of a word that has not been seen */
                state.gradients->before[at] = state.first->before[at] = state.second->before[at] = 0;
            if (state.weights)
                state.weights->before[at] = state.master->before[at];
        }
    }
    if (shape->bad_gradient != 0)
        state.gradients->before[count - 3] = shape->bad_gradient;
    return state;
}

static void check(const Target *target, const void *given)
{
    const Shape *shape = given;
    Rig *rig = rig_begin(target);
    UpdateOp op = {.settings = shape->settings};
    const int64_t count = add_chunks(rig, &op, shape->chunk_elements);
    const State state = make_state(rig, shape, count);
    op.master = state.master->device;
    op.gradients = state.gradients->device;
    op.first_moments = state.first->device;
    op.second_moments = state.second->device;
    op.weights = device_of(state.weights);
    op.learning_rate = rig_bytes(rig, "learning_rate", &(float){LEARNING_RATE}, sizeof(float))->device;
    op.scaler = state.scaler->device;
    op.decision = state.decision->device;
    rig_run(rig, update, &op);

    const bool skipped = shape->bad_gradient != 0;
    const UpdateDecision *decision = expect_decision(&state, skipped);
    expect_scaler(&state, target->precision == PRECISION_FP16, skipped);
    for (int64_t i = 0; i < count; i++)
        rig_expect(state.gradients, i, (Expected){0, 0});
    for (int64_t tensor = 0, offset = 0; tensor < COUNT_OF(TENSORS) && !skipped; offset += TENSORS[tensor++].count)
        expect_tensor(&state, decision, &TENSORS[tensor], offset);
    if (state.weights && !skipped) {
        rig_result(state.weights);
        for (int64_t i = 0; i < count; i++)
            assert_near("a weight", state.weights->after[i], round_to(target->precision, state.master->after[i]), 0);
    }
    rig_end(rig);
}

#define ADAMW(decay, limit)                                                                                            \
    {                                                                                                                  \
        OPTIMIZER_ADAMW, 0.9, 0.999, 1e-8f, decay, limit                                                               \
    }
#define LAMB(decay, limit)                                                                                             \
    {                                                                                                                  \
        OPTIMIZER_LAMB, 0.8, 0.98, 1e-6f, decay, limit                                                                 \
    }

/* settings, {applied, skipped, loss scale, steps at it}, gradient, bad_gradient, chunk. The norm is about 150 times
 * `gradient`. */
const Case update_cases[] = {
    {"AdamW, the first step", check, &(Shape){ADAMW(0.1f, 0), {0, 0, 1, 0}, 0.1, 0, WHOLE}},
    {"AdamW, clipped", check, &(Shape){ADAMW(0.1f, 1), {6, 2, 1, 0}, 0.1, 0, WHOLE}},
    {"AdamW, under the limit, with a loss scale", check, &(Shape){ADAMW(0, 1), {1233, 0, 4096, 17}, 0.001, 0, WHOLE}},
    {"AdamW, gradients near epsilon", check, &(Shape){ADAMW(0.01f, 1), {0, 0, 1, 0}, 1e-8, 0, WHOLE}},
    {"AdamW, the scale grows", check,
     &(Shape){ADAMW(0.1f, 1), {5000000000, 0, 256, LOSS_SCALE_GROWTH_INTERVAL - 1}, 1, 0, WHOLE}},
    {"AdamW, an infinite gradient", check, &(Shape){ADAMW(0.1f, 1), {9, 1, 4096, 9}, 0.1, -INFINITY, WHOLE}},
    {"AdamW, a NaN at the lowest scale", check, &(Shape){ADAMW(0.1f, 0), {9, 1, 1, 0}, 0.1, NAN, WHOLE}},
    {"LAMB, the first step", check, &(Shape){LAMB(0.01f, 0), {0, 0, 1, 0}, 0.1, 0, WHOLE}},
    {"LAMB, clipped, with a loss scale", check, &(Shape){LAMB(0.1f, 0.5f), {40, 3, 1024, 5}, 0.1, 0, WHOLE}},
    {"LAMB, no weight decay", check, &(Shape){LAMB(0, 1), {3, 0, 1, 0}, 0.1, 0, WHOLE}},
    {"LAMB, a NaN", check, &(Shape){LAMB(0.01f, 1), {9, 0, 2, 9}, 0.1, NAN, WHOLE}},
    {"LAMB, as many chunks as a real model", check, &(Shape){LAMB(0.01f, 1), {3, 0, 1, 0}, 0.1, 0, 24}},
    {0},
};
