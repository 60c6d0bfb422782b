/* trial.c: builds the batches and drives the engine. */
#include "tests/model/trial.h"

#include <stdlib.h>

#include "task/task.h"
#include "util/memory.h"

enum { VOCAB = 203, SEQ_LEN = 37, MASKS_PER_ROW = 7, EXAMPLES_PER_ROW = 3, PAD_ID = 0, MASK_ID = 4, SEED = 11 };

static BatchShape shape_of(const Recipe *recipe, int rows)
{
    return (BatchShape){rows, SEQ_LEN, {MASKS_PER_ROW, recipe->nsp ? EXAMPLES_PER_ROW : 0}};
}

/* Rows differ in their examples, their padding and their number of masks, by step and place in the global batch. */
static void fill_row(const Batch *batch, const Recipe *recipe, int row, int step, int global_row)
{
    RandomStream random = random_stream(SEED, RANDOM_SYNTHETIC_ROWS, global_row, step);
    const int examples = 1 + global_row % EXAMPLES_PER_ROW, length = (SEQ_LEN - global_row) / examples;
    int masks = 0;
    for (int column = 0; column < examples * length; column++) {
        const int token = row * SEQ_LEN + column, example = column / length, position = column % length;
        const int32_t word = MASK_ID + 1 + (int32_t)random_below(&random, VOCAB - MASK_ID - 1);
        const bool masked = position > 0 && random_uniform(&random) < 0.2 && masks < MASKS_PER_ROW && !recipe->no_masks;
        batch->spans[token] = (Span){(uint16_t)(example * length), (uint16_t)((example + 1) * length)};
        batch->lookups[LOOKUP_WORD].keys[token] = masked ? MASK_ID : word;
        batch->lookups[LOOKUP_TYPE].keys[token] = 2 * position > length;
        if (!masked && !(position == 0 && recipe->nsp))
            continue;
        const int64_t slot = masked ? row * MASKS_PER_ROW + masks++
                                    : batch_first_slot(batch->shape, NSP) + (row * EXAMPLES_PER_ROW + example);
        batch->slot_tokens[slot] = token;
        batch->slot_labels[slot] = masked ? word : word % 2;
    }
}

/* The caller frees the header. */
static Batch make_batch(const Recipe *recipe, int step, int first_row, int rows)
{
    const BatchShape shape = shape_of(recipe, rows);
    const Batch batch = batch_view(memory_allocate(batch_size_bytes(shape), 1), shape);
    batch_clear(&batch, PAD_ID);
    for (int row = 0; row < rows; row++)
        fill_row(&batch, recipe, row, step, first_row + row);
    batch_finish(&batch);
    return batch;
}

static float inverse_count(const int32_t *labels, int64_t slots)
{
    int count = 0;
    for (int64_t slot = 0; slot < slots; slot++)
        count += labels[slot] != BATCH_SPARE;
    return count ? 1.0f / (float)count : 0;
}

static void accumulate(const Trial *trial, int step)
{
    const Recipe *recipe = &trial->recipe;
    const Batch whole = make_batch(recipe, step, 0, TRIAL_ROWS);
    const int64_t mlm_slots = batch_first_slot(whole.shape, NSP);
    for (int row = 0; row < TRIAL_ROWS; row += recipe->micro_rows) {
        const Batch batch = make_batch(recipe, step, row, (int)min_i64(recipe->micro_rows, TRIAL_ROWS - row));
        *batch.header =
            (BatchHeader){step,
                          row,
                          {inverse_count(whole.slot_labels, mlm_slots),
                           inverse_count(whole.slot_labels + mlm_slots, batch_group_slots(whole.shape, NSP))}};
        engine_accumulate(trial->engine, &batch);
        if (recipe->evaluate)
            engine_evaluate(trial->engine, &batch);
        free(batch.header);
    }
    free(whole.header);
}

static float *read_store(const Trial *trial, Store store)
{
    const Parameters *parameters = trial->parameters;
    float *values = memory_allocate(parameters->elements, sizeof *values);
    Error error = {0};
    for (const Tensor *tensor = parameters->tensors; tensor < parameters->tensors + parameters->tensor_count; tensor++)
        assert_succeeds(parameters_read(parameters, store, tensor, values + tensor->offset, &error), error);
    return values;
}

/* Large weights, and biases and layernorm weights away from 0 and 1, so that no term of a gradient is too small to
 * miss. */
static float *set_weights(const Trial *trial)
{
    const Parameters *parameters = trial->parameters;
    float *values = memory_allocate(parameters->elements, sizeof *values);
    RandomStream random = random_stream(SEED, RANDOM_WEIGHTS, 0, 0);
    for (const Tensor *tensor = parameters->tensors; tensor < parameters->tensors + parameters->tensor_count;
         tensor++) {
        for (int64_t i = 0; i < tensor_elements(tensor); i++)
            values[tensor->offset + i] =
                (float)((tensor->role == TENSOR_NORM_WEIGHT) + 0.4 * (random_uniform(&random) - 0.5));
        parameters_write(parameters, STORE_MASTER, tensor, values + tensor->offset);
    }
    return values;
}

static void create_engine(Trial *trial)
{
    const Recipe *recipe = &trial->recipe;
    const int usual_layers = recipe->type == MODEL_TYPE_BERT ? 2 : 3;
    /* With a usual epsilon, Adam would blow the rounding noise in a zero gradient up to a whole step. */
    const EngineOptions options = {.model = {.model_type = recipe->type,
                                             .vocab_size = VOCAB,
                                             .hidden_size = 64,
                                             .num_hidden_layers = recipe->layers ? recipe->layers : usual_layers,
                                             .num_attention_heads = recipe->heads,
                                             .intermediate_size = 88,
                                             .max_position_embeddings = SEQ_LEN + 2,
                                             .type_vocab_size = 2,
                                             .hidden_act = recipe->activation,
                                             .hidden_dropout_prob = 0.1,
                                             .attention_probs_dropout_prob = 0.2,
                                             .layer_norm_eps = 1e-12,
                                             .adapter_size = recipe->adapter_size,
                                             .hidden_activation = recipe->activation,
                                             .embedding_dropout = 0.1,
                                             .attention_dropout = 0.2,
                                             .mlp_dropout = 0.1,
                                             .norm_eps = 1e-5,
                                             .local_attention = 10,
                                             .global_attn_every_n_layers = 2,
                                             .global_rope_theta = 1000,
                                             .local_rope_theta = 30,
                                             .pad_token_id = PAD_ID},
                                   .heads = objective_heads(&pretraining_objective),
                                   .capacity = shape_of(recipe, recipe->micro_rows),
                                   .training = true,
                                   .recompute = recipe->recompute,
                                   .tensor_cores = trial->backend->is_gpu,
                                   .seed = SEED,
                                   .batch_size = TRIAL_ROWS,
                                   .optimizer = {recipe->optimizer, 0.9, 0.999, 0.01f, 0.01f, 1}};
    Error error = {0};
    trial->engine = engine_create(trial->backend, &options, &error);
    assert_succeeds(trial->engine, error);
    trial->parameters = engine_parameters(trial->engine);
    if (recipe->loss_scale != 0)
        engine_write_scaler(trial->engine, &(Scaler){.loss_scale = recipe->loss_scale});
}

static void keep_gradients(Trial *trial)
{
    Error error = {0};
    Scaler scaler = {0};
    assert_succeeds(engine_read_scaler(trial->engine, &scaler, &error), error);
    trial->gradients = read_store(trial, STORE_GRADIENT);
    for (int64_t i = 0; i < trial->parameters->elements; i++)
        trial->gradients[i] /= scaler.loss_scale;
}

Trial *trial_run(const Target *target, Recipe recipe)
{
    Error error = {0};
    Trial *trial = memory_allocate(1, sizeof *trial);
    trial->recipe = recipe;
    trial->backend = target->open(target, !recipe.no_graphs, &error);
    assert_succeeds(trial->backend, error);
    create_engine(trial);
    float *first_weights = set_weights(trial);
    for (int step = 1; step <= recipe.steps; step++) {
        accumulate(trial, step);
        if (step == 1)
            keep_gradients(trial);
        engine_update(trial->engine, 0.01 * step);
    }
    for (int i = 0; i < recipe.steps; i++)
        assert_succeeds(engine_next_report(trial->engine, &trial->reports[i], &error), error);
    assert_succeeds(engine_finish_evaluation(trial->engine, &trial->evaluations, &error), error);
    trial->changes = read_store(trial, STORE_MASTER);
    for (int64_t i = 0; i < trial->parameters->elements; i++)
        trial->changes[i] -= first_weights[i];
    free(first_weights);
    return trial;
}

double trial_loss(Trial *trial)
{
    Error error = {0};
    StepReport report = {0};
    accumulate(trial, 1);
    if (!trial->gradients)
        keep_gradients(trial);
    engine_update(trial->engine, 0);
    assert_succeeds(engine_next_report(trial->engine, &report, &error), error);
    const Tally mlm = report.losses.groups[MLM], nsp = report.losses.groups[NSP];
    return mlm.loss / (double)mlm.count + nsp.loss / (double)max_i64(nsp.count, 1);
}

void trial_free(Trial *trial)
{
    engine_destroy(trial->engine);
    trial->backend->runtime.close(trial->backend);
    free(trial->gradients);
    free(trial->changes);
    free(trial);
}
