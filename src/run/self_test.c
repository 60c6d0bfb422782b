/* self_test.c: after one step from zero, Adam's first moments are the gradients, without the loss scale. */
#include "run/self_test.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "config/config.h"
#include "data/rows/loader.h"
#include "engine/engine.h"
#include "kernels/cpu/cpu.h"
#include "task/task.h"
#include "util/memory.h"

enum { VOCAB_SIZE = 300, SEQ_LEN = 72, ROWS = 2 };

/* bf16 rounding alone leaves the worst tensor about 1.3% off. */
static const double tolerances[] = {[PRECISION_FP32] = 1e-3, [PRECISION_BF16] = 0.05, [PRECISION_FP16] = 0.01};

typedef struct {
    Engine *engine;
    double loss;
    float *gradients, *changes; /* laid out as the parameters are */
} Outcome;

static bool read_store(const Parameters *parameters, Store store, float *values, Error *error)
{
    bool ok = true;
    for (int i = 0; ok && i < parameters->tensor_count; i++)
        ok = parameters_read(parameters, store, &parameters->tensors[i], values + parameters->tensors[i].offset, error);
    return ok;
}

/* One row per pass, so that the second is replayed from a graph. */
static bool take_step(Outcome *outcome, const Sampler *sampler, Error *error)
{
    Loader *loader = loader_start(sampler, 1, 1, 1, error);
    bool ok = loader != NULL;
    for (int row = 0; ok && row < ROWS; row++) {
        const Batch *batch = loader_next(loader, error);
        ok = batch != NULL;
        if (ok)
            engine_accumulate(outcome->engine, batch);
    }
    loader_stop(loader);
    engine_update(outcome->engine, 0.01);
    StepReport report;
    if (!ok || !engine_next_report(outcome->engine, &report, error))
        return false;
    outcome->loss = losses_sum(&report.losses);
    return true;
}

static bool train(Backend *backend, int head_size, const Sampler *sampler, Outcome *outcome, Error *error)
{
    /* With a usual epsilon, Adam would blow the rounding noise in a zero gradient up to a whole step. */
    const EngineOptions options = {.model = {.vocab_size = VOCAB_SIZE,
                                             .hidden_size = 64,
                                             .num_hidden_layers = 2,
                                             .num_attention_heads = 64 / head_size,
                                             .intermediate_size = 128,
                                             .max_position_embeddings = SEQ_LEN,
                                             .type_vocab_size = 2,
                                             .hidden_dropout_prob = 0.1,
                                             .attention_probs_dropout_prob = 0.1,
                                             .layer_norm_eps = 1e-12},
                                   .heads = objective_heads(&pretraining_objective),
                                   .capacity = sampler_shape(sampler, 1),
                                   .training = true,
                                   .batch_size = ROWS,
                                   .optimizer = {OPTIMIZER_ADAMW, 0.9, 0.999, 0.01f, 0.01f, 1}};
    outcome->engine = engine_create(backend, &options, error);
    if (!outcome->engine)
        return false;
    const Parameters *parameters = engine_parameters(outcome->engine);
    parameters_randomize(parameters, NULL, 0, 0.1, 1);
    float *before = memory_allocate(parameters->elements, sizeof *before);
    outcome->gradients = memory_allocate(parameters->elements, sizeof(float));
    outcome->changes = memory_allocate(parameters->elements, sizeof(float));
    const bool ok = read_store(parameters, STORE_MASTER, before, error) && take_step(outcome, sampler, error) &&
                    read_store(parameters, STORE_FIRST_MOMENT, outcome->gradients, error) &&
                    read_store(parameters, STORE_MASTER, outcome->changes, error);
    for (int64_t i = 0; i < parameters->elements; i++)
        outcome->changes[i] -= before[i];
    free(before);
    return ok;
}

/* `b` may be NULL for zeros. */
static double distance(const float *a, const float *b, int64_t count)
{
    double squares = 0;
    for (int64_t i = 0; i < count; i++)
        squares += pow((double)a[i] - (b ? b[i] : 0), 2);
    return isnan(squares) ? INFINITY : sqrt(squares);
}

static SelfTest compare(const Outcome *got, const Outcome *wanted, Precision precision)
{
    const Parameters *parameters = engine_parameters(wanted->engine);
    const int64_t all = parameters->elements;
    SelfTest result = {.loss = fabs(got->loss / wanted->loss - 1),
                       .update = distance(got->changes, wanted->changes, all) / distance(wanted->changes, NULL, all)};
    /* The key biases have zero gradient, so relative errors are taken against at least this norm. */
    const double least_norm = 0.01 * distance(wanted->gradients, NULL, all);
    for (const Tensor *tensor = parameters->tensors; tensor < parameters->tensors + parameters->tensor_count;
         tensor++) {
        const float *ours = got->gradients + tensor->offset, *theirs = wanted->gradients + tensor->offset;
        const int64_t count = tensor_elements(tensor);
        const double off = distance(ours, theirs, count) / fmax(distance(theirs, NULL, count), least_norm);
        if (off >= result.gradients) {
            result.gradients = off;
            snprintf(result.worst_tensor, sizeof result.worst_tensor, "%s", tensor->name);
        }
    }
    const double tolerance = tolerances[precision];
    result.passed = result.loss <= tolerance / 10 && result.gradients <= tolerance && result.update <= tolerance;
    return result;
}

static void free_outcome(const Outcome *outcome)
{
    engine_destroy(outcome->engine);
    free(outcome->gradients);
    free(outcome->changes);
}

bool self_test_run(Backend *backend, int head_size, SelfTest *result, Error *error)
{
    Backend *cpu = cpu_open(&(CpuOptions){.precision = PRECISION_FP32, .threads = 1, .isa = CPU_ISA_PORTABLE}, error);
    if (!cpu)
        return false;
    SamplerOptions rows = {.seq_len = SEQ_LEN, .batch_size = ROWS, .task = config_defaults().task};
    rows.task.mask_prob = 0.3;
    objective_set_labelers(&pretraining_objective, &rows);
    Sampler *sampler = sampler_create_synthetic(VOCAB_SIZE, &rows);
    Outcome got = {0}, wanted = {0};
    const bool ok = train(backend, head_size, sampler, &got, error) && train(cpu, head_size, sampler, &wanted, error);
    if (ok)
        *result = compare(&got, &wanted, backend->precision);
    free_outcome(&got);
    free_outcome(&wanted);
    sampler_destroy(sampler);
    cpu->runtime.close(cpu);
    return ok;
}
