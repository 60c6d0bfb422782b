/* test_threads.c: whole training steps, dropout on, give bit-identical results with any number of threads. */
#include <stdlib.h>
#include <string.h>

#include "engine/engine.h"
#include "task/task.h"
#include "tests/cpu/builds.h"
#include "util/memory.h"

enum { ROWS = 4, SEQ_LEN = 101, MASKS = 40, EXAMPLES = 2, VOCAB = 1000, STEPS = 2 };

/* Two examples of unequal length per row, then some padding. */
static void fill_batch(const Batch *batch, uint32_t step)
{
    RandomStream stream = random_stream(3, RANDOM_SYNTHETIC_ROWS, 0, step);
    batch_clear(batch, 0);
    *batch->header = (BatchHeader){step, 0, {1.0f / (ROWS * MASKS), 1.0f / (ROWS * EXAMPLES)}};
    for (int row = 0; row < ROWS; row++) {
        const uint16_t cut = (uint16_t)(16 + 20 * row), end = (uint16_t)(SEQ_LEN - row);
        for (int column = 0; column < end; column++) {
            batch->lookups[LOOKUP_WORD].keys[row * SEQ_LEN + column] = (int32_t)random_below(&stream, 50);
            batch->lookups[LOOKUP_TYPE].keys[row * SEQ_LEN + column] = column % 2;
            batch->spans[row * SEQ_LEN + column] = column < cut ? (Span){0, cut} : (Span){cut, end};
        }
        for (int i = 0; i < MASKS; i++) {
            batch->slot_tokens[row * MASKS + i] = row * SEQ_LEN + 2 * i + 1;
            batch->slot_labels[row * MASKS + i] = (int32_t)random_below(&stream, VOCAB);
        }
        for (int i = 0; i < EXAMPLES; i++) {
            batch->slot_tokens[ROWS * MASKS + row * EXAMPLES + i] = row * SEQ_LEN + i * cut;
            batch->slot_labels[ROWS * MASKS + row * EXAMPLES + i] = (row + i) % 2;
        }
    }
    batch_finish(batch);
}

typedef struct {
    StepReport report;
    float *weights;
    size_t size_bytes;
} Trained;

static Trained train(Build build, int threads, OptimizerKind optimizer)
{
    const EngineOptions options = {
        .model = {.vocab_size = VOCAB,
                  .hidden_size = 40,
                  .num_hidden_layers = 2,
                  .num_attention_heads = 2,
                  .intermediate_size = 72,
                  .max_position_embeddings = SEQ_LEN,
                  .initializer_range = 0.1,
                  .type_vocab_size = 2,
                  .hidden_dropout_prob = 0.1,
                  .attention_probs_dropout_prob = 0.1,
                  .layer_norm_eps = 1e-12},
        .heads = objective_heads(&pretraining_objective),
        .capacity = {ROWS, SEQ_LEN, {MASKS, EXAMPLES}},
        .training = true,
        .batch_size = ROWS,
        .optimizer = {optimizer, 0.9, 0.999, 1e-8f, 0.01f, 1},
    };
    Error error = {0};
    Backend *backend = build_open(build, threads);
    Engine *engine = engine_create(backend, &options, &error);
    assert_non_null(engine);
    const Parameters *parameters = engine_parameters(engine);
    parameters_randomize(parameters, NULL, 5, options.model.initializer_range, 1);
    const Batch batch = batch_view(memory_allocate(batch_size_bytes(options.capacity), 1), options.capacity);
    Trained trained = {.weights = memory_allocate(parameters->elements, sizeof(float)),
                       .size_bytes = (size_t)parameters->elements * sizeof(float)};
    for (uint32_t step = 1; step <= STEPS; step++) {
        fill_batch(&batch, step);
        engine_accumulate(engine, &batch);
        engine_update(engine, 1e-2);
        assert_true(engine_next_report(engine, &trained.report, &error));
        assert_false(trained.report.decision.skipped);
    }
    memcpy(trained.weights, parameters->stores[STORE_MASTER], trained.size_bytes);
    free(batch.header);
    engine_destroy(engine);
    backend->runtime.close(backend);
    return trained;
}

static void check_threads(Build build)
{
    static const int counts[] = {2, 7};
    const OptimizerKind optimizer = build.precision == PRECISION_FP32 ? OPTIMIZER_LAMB : OPTIMIZER_ADAMW;
    const Trained alone = train(build, 1, optimizer);
    assert_true(alone.report.decision.grad_norm > 0);
    for (int i = 0; i < COUNT_OF(counts); i++) {
        const Trained shared = train(build, counts[i], optimizer);
        assert_memory_equal(&shared.report.losses, &alone.report.losses, sizeof(Losses));
        assert_memory_equal(&shared.report.decision, &alone.report.decision, sizeof(UpdateDecision));
        assert_int_equal(memcmp(shared.weights, alone.weights, alone.size_bytes), 0);
        free(shared.weights);
    }
    free(alone.weights);
}

static void training_does_not_depend_on_the_threads(void **state)
{
    (void)state;
    builds_for_each(check_threads);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(training_does_not_depend_on_the_threads)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
