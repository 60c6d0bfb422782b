/* steps.c: what whole training steps must do on every back end. */
#include <string.h>

#include "tests/model/trial.h"
#include "tests/ops/rig.h"

/* A pass rounds each value some tens of times, and the errors add like a random walk. fp32's unit is so small that the
 * length of sums and the last bits of exp and erf count for more. */
static double tolerance(Precision precision)
{
    return precision == PRECISION_FP32 ? 2e-5 : 8 * rounding_unit(precision);
}

static double norm_of(const float *values, const float *subtracted, int64_t begin, int64_t count)
{
    double squares = 0;
    for (int64_t i = begin; i < begin + count; i++)
        squares += pow((double)values[i] - (subtracted ? subtracted[i] : 0), 2);
    return sqrt(squares);
}

/* Tensor by tensor. Some true gradients are zero, such as the key bias's, so each is allowed a little of the whole. */
static void assert_tensors_agree(const char *what, const Parameters *parameters, const float *found,
                                 const float *expected, double allowed)
{
    const double whole = norm_of(expected, NULL, 0, parameters->elements);
    assert_true(whole > 0);
    for (int i = 0; i < parameters->tensor_count; i++) {
        const Tensor *tensor = &parameters->tensors[i];
        const double size = norm_of(expected, NULL, tensor->offset, tensor_elements(tensor)) + 0.01 * whole;
        const double error = norm_of(found, expected, tensor->offset, tensor_elements(tensor)) / size;
        if (!(error <= allowed))
            fail_msg("the %s of %s is off by %.3g where %.3g is allowed", what, tensor->name, error, allowed);
    }
}

static void assert_agree(const Trial *found, const Trial *expected, double allowed)
{
    for (int step = 0; step < expected->recipe.steps; step++) {
        const StepReport *ours = &found->reports[step], *theirs = &expected->reports[step];
        assert_false(ours->decision.skipped);
        assert_int_equal(ours->scaler.applied_updates, step + 1);
        assert_int_equal(ours->losses.groups[MLM].count, theirs->losses.groups[MLM].count);
        assert_int_equal(ours->losses.groups[NSP].count, theirs->losses.groups[NSP].count);
        assert_near("the MLM loss", ours->losses.groups[MLM].loss, theirs->losses.groups[MLM].loss, allowed / 4);
        assert_near("the NSP loss", ours->losses.groups[NSP].loss, theirs->losses.groups[NSP].loss, allowed / 4);
        assert_near("the gradient norm", ours->decision.grad_norm, theirs->decision.grad_norm, allowed / 4);
    }
    assert_tensors_agree("gradient", found->parameters, found->gradients, expected->gradients, allowed);
    assert_tensors_agree("update", found->parameters, found->changes, expected->changes, allowed);
}

static void check_against_cpu(const Target *target, const void *recipe)
{
    assert_false(target_is_reference(target));
    Trial *found = trial_run(target, *(const Recipe *)recipe), *expected = trial_run(&portable_cpu, found->recipe);
    assert_int_equal(expected->reports[0].losses.groups[MLM].count == 0, found->recipe.no_masks);
    assert_int_equal(expected->reports[0].losses.groups[NSP].count > 0, found->recipe.nsp);
    assert_agree(found, expected, tolerance(target->precision));
    trial_free(found);
    trial_free(expected);
}

/* On a simulated device the second run also takes the threads in the other order. */
static void check_same_bits(const Target *target, const void *recipe)
{
    Recipe plain = *(const Recipe *)recipe;
    plain.recompute = plain.no_graphs = plain.evaluate = false;
    Trial *trials[2];
    for (int i = 0; i < 2; i++) {
        if (target->set_reversed)
            target->set_reversed(i == 1);
        trials[i] = trial_run(target, i ? *(const Recipe *)recipe : plain);
    }
    const size_t size_bytes = (size_t)trials[0]->parameters->elements * sizeof(float);
    assert_true(norm_of(trials[0]->changes, NULL, 0, trials[0]->parameters->elements) > 0);
    assert_int_equal(trials[1]->evaluations.groups[MLM].count > 0, trials[1]->recipe.evaluate);
    assert_true(isfinite(trials[1]->evaluations.groups[MLM].loss + trials[1]->evaluations.groups[NSP].loss));
    assert_int_equal(memcmp(trials[0]->gradients, trials[1]->gradients, size_bytes), 0);
    assert_int_equal(memcmp(trials[0]->changes, trials[1]->changes, size_bytes), 0);
    for (int step = 0; step < plain.steps; step++)
        assert_memory_equal(&trials[0]->reports[step].losses, &trials[1]->reports[step].losses, sizeof(Losses));
    trial_free(trials[0]);
    trial_free(trials[1]);
}

static void check_splits(const Target *target, const void *recipe)
{
    Trial *whole = trial_run(target, *(const Recipe *)recipe);
    for (int rows = 1; rows <= 3; rows += 2) {
        Recipe divided = whole->recipe;
        divided.micro_rows = rows;
        Trial *split = trial_run(target, divided);
        assert_agree(split, whole, tolerance(target->precision));
        trial_free(split);
    }
    trial_free(whole);
}

static void check_no_labels(const Target *target, const void *recipe)
{
    Trial *trial = trial_run(target, *(const Recipe *)recipe);
    const StepReport *report = &trial->reports[0];
    assert_true(report->losses.groups[MLM].count == 0 && report->losses.groups[MLM].loss == 0);
    assert_true(report->decision.grad_norm == 0 && !report->decision.skipped);
    assert_true(isfinite(norm_of(trial->changes, NULL, 0, trial->parameters->elements)));
    trial_free(trial);
}

/* Only fp16 has a loss scale. The other precisions must ignore a saved one. */
static void check_overflow(const Target *target, const void *recipe)
{
    Trial *trial = trial_run(target, *(const Recipe *)recipe);
    const bool overflows = target->precision == PRECISION_FP16;
    for (int step = 0; step < trial->recipe.steps; step++) {
        const StepReport *report = &trial->reports[step];
        assert_int_equal(report->decision.skipped, overflows);
        assert_int_equal(report->scaler.skipped_updates, overflows ? step + 1 : 0);
        assert_int_equal(report->scaler.applied_updates, overflows ? 0 : step + 1);
        assert_true(report->scaler.loss_scale == (overflows ? ldexpf(trial->recipe.loss_scale, -step - 1) : 1));
        assert_true(isfinite(report->losses.groups[MLM].loss));
    }
    assert_int_equal(norm_of(trial->changes, NULL, 0, trial->parameters->elements) == 0, overflows);

    /* Nothing of the overflow is left behind. */
    engine_write_scaler(trial->engine, &(Scaler){.loss_scale = 256});
    assert_true(isfinite(trial_loss(trial)));
    Scaler scaler = {0};
    Error error = {0};
    assert_succeeds(engine_read_scaler(trial->engine, &scaler, &error), error);
    assert_int_equal(scaler.applied_updates, 1);
    trial_free(trial);
}

#define MODERN .type = MODEL_TYPE_MODERNBERT

const Case step_cases[] = {
    {"steps follow the CPU, ModernBERT with a short last micro-batch", check_against_cpu,
     &(Recipe){MODERN, .steps = 2, .micro_rows = 4, .heads = 1}},
    {"steps follow the CPU, ModernBERT with LAMB and tanh GELU", check_against_cpu,
     &(Recipe){MODERN, .steps = 1, .micro_rows = 6, .heads = 2, .optimizer = OPTIMIZER_LAMB,
               .activation = HIDDEN_ACT_GELU_TANH}},
    {"steps keep their bits, ModernBERT recomputed between evaluations", check_same_bits,
     &(Recipe){MODERN, .steps = 1, .micro_rows = 3, .heads = 1, .recompute = true, .evaluate = true}},
    {"steps follow the CPU, with NSP and a short last micro-batch", check_against_cpu,
     &(Recipe){.steps = 3, .micro_rows = 4, .heads = 2, .nsp = true}},
    {"steps follow the CPU, with LAMB, tanh GELU and no NSP", check_against_cpu,
     &(Recipe){
         .steps = 2, .micro_rows = 6, .heads = 1, .optimizer = OPTIMIZER_LAMB, .activation = HIDDEN_ACT_GELU_TANH}},
    {"steps follow the CPU, with no masked token", check_against_cpu,
     &(Recipe){.steps = 1, .micro_rows = 6, .heads = 4, .nsp = true, .no_masks = true}},
    {"steps follow the CPU, with adapters", check_against_cpu,
     &(Recipe){.steps = 2, .micro_rows = 4, .heads = 2, .adapter_size = 24, .nsp = true}},
    {"steps keep their bits with adapters and recompute", check_same_bits,
     &(Recipe){.steps = 1, .micro_rows = 6, .heads = 1, .adapter_size = 8, .recompute = true}},
    {"steps keep their bits without graphs", check_same_bits,
     &(Recipe){.steps = 3, .micro_rows = 6, .heads = 1, .nsp = true, .no_graphs = true}},
    {"steps keep their bits with recompute", check_same_bits,
     &(Recipe){.steps = 1, .micro_rows = 3, .heads = 2, .nsp = true, .recompute = true}},
    {"steps keep their bits between evaluations", check_same_bits,
     &(Recipe){.steps = 2, .micro_rows = 3, .heads = 1, .nsp = true, .evaluate = true}},
    {"steps agree as 6x1, 3x2 and 1x6", check_splits, &(Recipe){.steps = 1, .micro_rows = 6, .heads = 2, .nsp = true}},
    {"steps without any label stay finite", check_no_labels,
     &(Recipe){.steps = 1, .micro_rows = 6, .heads = 1, .no_masks = true}},
    {"steps under a huge loss scale", check_overflow,
     &(Recipe){.steps = 2, .micro_rows = 6, .heads = 1, .loss_scale = LOSS_SCALE_MAX}},
    {0},
};
