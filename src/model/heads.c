/* heads.c: masked-token and next-sentence prediction. */
#include "model/heads.h"

enum { VOCAB_MULTIPLE = 128 };

int mlm_head_create_table(Parameters *parameters, const ModelConfig *config, const char *name)
{
    return parameters_add(parameters, TENSOR_MATRIX, config->vocab_size,
                          (int32_t)round_up(config->vocab_size, VOCAB_MULTIPLE), config->hidden_size, "%s", name);
}

Dense mlm_head_tie_decoder(Parameters *parameters, int table, const char *bias_name)
{
    const Tensor words = parameters->tensors[table];
    const int32_t padded_rows = (int32_t)(words.padded_elements / words.columns);
    parameters_align(parameters);
    const int bias = parameters_add(parameters, TENSOR_BIAS, words.rows, padded_rows, 1, "%s", bias_name);
    return (Dense){.weight = table, .bias = bias, .inputs = words.columns, .outputs = padded_rows};
}

void mlm_head_plan(MlmHead *head, Arena *arena, BatchShape capacity)
{
    const int64_t rows = batch_mlm_slots(capacity);
    const int32_t hidden = head->transform.outputs;
    head->product = arena_take_tensor(arena, rows, hidden);
    head->activated = arena_take_tensor(arena, rows, hidden);
    head->normed = norm_plan(arena, rows, hidden);
    head->logits = arena_take_tensor(arena, rows, head->decoder.outputs);
}

void mlm_head_forward(const Pass *pass, MlmHead *head, const void *hidden)
{
    const Batch *batch = &pass->batch;
    const int64_t rows = batch_mlm_slots(batch->shape);
    dense_activation_forward(pass, &head->transform, head->activation, rows, hidden, head->product, head->activated);
    norm_forward(pass, &head->norm, rows, head->activated, (Dropout){0}, head->normed);
    dense_forward(pass, &head->decoder, rows, head->normed.y, head->logits);
    dense_loss(pass, &head->decoder, batch->slot_labels, &batch->header->mlm_weight, &pass->losses->mlm);
}

void mlm_head_backward(const Pass *pass, const MlmHead *head, void *spare, void *d_hidden)
{
    dense_backward(pass, &head->decoder, head->logits, spare, false);
    norm_backward(pass, &head->norm, spare);
    dense_activation_backward(pass, &head->transform, spare, d_hidden, false);
}

void nsp_head_plan(NspHead *head, Arena *arena, BatchShape capacity)
{
    const int64_t rows = batch_nsp_slots(capacity);
    head->product = arena_take_tensor(arena, rows, head->pooler.outputs);
    head->pooled = arena_take_tensor(arena, rows, head->pooler.outputs);
    head->logits = arena_take_tensor(arena, rows, head->classifier.outputs);
}

void nsp_head_forward(const Pass *pass, NspHead *head, const void *hidden)
{
    const Batch *batch = &pass->batch;
    const int64_t first = batch_mlm_slots(batch->shape), rows = batch_nsp_slots(batch->shape);
    if (!rows)
        return;
    dense_activation_forward(pass, &head->pooler, ACTIVATION_TANH, rows,
                             pass_row(pass, hidden, first, head->pooler.inputs), head->product, head->pooled);
    dense_forward(pass, &head->classifier, rows, head->pooled, head->logits);
    dense_loss(pass, &head->classifier, batch->slot_labels + first, &batch->header->nsp_weight, &pass->losses->nsp);
}

void nsp_head_backward(const Pass *pass, const NspHead *head, void *spare, void *d_hidden)
{
    if (!batch_nsp_slots(pass->batch.shape))
        return;
    dense_backward(pass, &head->classifier, head->logits, spare, false);
    dense_activation_backward(pass, &head->pooler, spare,
                              pass_row(pass, d_hidden, batch_mlm_slots(pass->batch.shape), head->pooler.inputs), false);
}
