/* blocks.c: operations tied to their parameters. */
#include "model/blocks.h"

#include <assert.h>

#include "kernels/unfused.h"

static const float *master(const Pass *pass, int tensor)
{
    return parameters_address(pass->parameters, STORE_MASTER, tensor);
}

static float *gradient(const Pass *pass, int tensor)
{
    return parameters_address(pass->parameters, STORE_GRADIENT, tensor);
}

/* A module at the top of a model has an empty prefix. */
static const char *dot_after(const char *prefix)
{
    return *prefix ? "." : "";
}

Dense dense_create_unbiased(Parameters *parameters, int32_t inputs, int32_t outputs, const char *prefix,
                            const char *name)
{
    Dense dense = {.bias = NO_TENSOR, .inputs = inputs, .outputs = (int32_t)round_up(outputs, 8)};
    parameters_align(parameters);
    dense.weight = parameters_add(parameters, TENSOR_MATRIX, outputs, dense.outputs, inputs, "%s%s%s.weight", prefix,
                                  dot_after(prefix), name);
    return dense;
}

Dense dense_create(Parameters *parameters, int32_t inputs, int32_t outputs, const char *prefix, const char *name)
{
    Dense dense = dense_create_unbiased(parameters, inputs, outputs, prefix, name);
    dense.bias = parameters_add(parameters, TENSOR_BIAS, outputs, dense.outputs, 1, "%s%s%s.bias", prefix,
                                dot_after(prefix), name);
    return dense;
}

Norm norm_create_unbiased(Parameters *parameters, int32_t width, double epsilon, const char *prefix, const char *name)
{
    Norm norm = {.beta = NO_TENSOR, .op = {.width = width, .epsilon = (float)epsilon}};
    norm.gamma = parameters_add(parameters, TENSOR_NORM_WEIGHT, width, width, 1, "%s%s%s.weight", prefix,
                                dot_after(prefix), name);
    parameters->tensors[norm.gamma].is_norm = true;
    return norm;
}

Norm norm_create(Parameters *parameters, int32_t width, double epsilon, const char *prefix, const char *name)
{
    Norm norm = norm_create_unbiased(parameters, width, epsilon, prefix, name);
    norm.beta =
        parameters_add(parameters, TENSOR_BIAS, width, width, 1, "%s%s%s.bias", prefix, dot_after(prefix), name);
    parameters->tensors[norm.beta].is_norm = true;
    return norm;
}

int word_embeddings_create(Parameters *parameters, const ModelConfig *config, const char *name)
{
    enum { VOCAB_MULTIPLE = 128 };
    const int table =
        parameters_add(parameters, TENSOR_MATRIX, config->vocab_size,
                       (int32_t)round_up(config->vocab_size, VOCAB_MULTIPLE), config->hidden_size, "%s", name);
    parameters->tensors[table].row_kind = ROWS_TOKENS;
    return table;
}

NormOutput norm_plan(Arena *arena, int64_t rows, int32_t width)
{
    NormOutput output;
    output.y = arena_take_tensor(arena, rows, width);
    output.mean = arena_take(arena, rows, sizeof(float));
    output.rstd = arena_take(arena, rows, sizeof(float));
    return output;
}

void dense_join_layer(Dense *const matmuls[LAYER_MATMULS], const EncoderOptions *options, bool gathers_slots)
{
    for (int i = 0; i < LAYER_MATMULS; i++) {
        Dense *dense = matmuls[i];
        dense->in_layer = true;
        dense->has_fp8 = options->fp8 && (i == MATMUL_QKV || !gathers_slots);
        if (dense->has_fp8)
            dense->fp8_product = fp8_products_add(options->fp8, dense->weight, dense->inputs, dense->outputs);
    }
}

void dense_join_mlp(Dense *expand, Dense *contract)
{
    expand->reader = contract;
    contract->source = expand;
}

Fp8Copy dense_fp8_copy(const Pass *pass, const Dense *dense, Fp8Operand operand)
{
    const bool in_fp8 = pass->arithmetic == ARITHMETIC_FP8 && dense && dense->has_fp8;
    return in_fp8 ? fp8_products_copy(pass->fp8, dense->fp8_product, operand) : (Fp8Copy){0};
}

/* If the pass has the given arithmetic, writes the fp8 copy of an input or a gradient and records its maximum. */
static void cast_under(const Pass *pass, Arithmetic arithmetic, const Dense *dense, Fp8Operand operand, const void *x)
{
    if (pass->arithmetic != arithmetic || !dense->has_fp8)
        return;
    const bool is_input = operand == OPERAND_INPUT;
    const QuantizeOp op = {.rows = dense->linear.rows,
                           .width = is_input ? dense->inputs : dense->outputs,
                           .x = x,
                           .format = is_input ? FP8_E4M3 : FP8_E5M2,
                           .copy = fp8_products_copy(pass->fp8, dense->fp8_product, operand)};
    pass->backend->ops.quantize(pass->backend, &op);
}

void dense_cast_gradient(const Pass *pass, const Dense *dense, const void *d_y)
{
    cast_under(pass, ARITHMETIC_FP8, dense, OPERAND_GRADIENT, d_y);
}

Dropout pass_dropout(const Pass *pass, double probability, int site)
{
    return (Dropout){.threshold = pass->training ? dropout_threshold(probability) : 0,
                     .site = (uint32_t)site,
                     .key = pass->dropout_key,
                     .header = pass->batch.header};
}

void pass_gather(const Pass *pass, int64_t rows, int32_t width, const void *x, const int32_t *indices, void *y)
{
    pass->backend->ops.gather(pass->backend, &(GatherOp){rows, width, x, indices, .y = y});
}

void *pass_row(const Pass *pass, const void *tensor, int64_t row, int32_t width)
{
    return (char *)tensor + row * width * precision_bytes(pass->backend->precision);
}

static void prepare_matmul(const Pass *pass, Dense *dense, int64_t rows, const void *x, const void *bias, void *y)
{
    dense->linear = (LinearOp){.rows = rows,
                               .inputs = dense->inputs,
                               .outputs = dense->outputs,
                               .x = x,
                               .weight = parameters_weight(pass->parameters, dense->weight),
                               .bias = bias,
                               .y = y,
                               .fp16_accumulation = dense->in_layer && pass->arithmetic == ARITHMETIC_FP16_ACCUMULATION,
                               .fp8 = {.x = dense_fp8_copy(pass, dense, OPERAND_INPUT),
                                       .weight = dense_fp8_copy(pass, dense, OPERAND_WEIGHT)}};
    if (dense->linear.fp8.x.values)
        dense->linear.fp8.transposed_weight = pass->fp8->products[dense->fp8_product].transposed_weight;
    cast_under(pass, ARITHMETIC_FP8_CALIBRATION, dense, OPERAND_INPUT, x);
}

static void multiply(const Pass *pass, Dense *dense, int64_t rows, const void *x, const void *bias, void *y)
{
    prepare_matmul(pass, dense, rows, x, bias, y);
    pass->backend->ops.linear(pass->backend, &dense->linear);
}

void dense_multiply(const Pass *pass, Dense *dense, int64_t rows, const void *x, void *y)
{
    multiply(pass, dense, rows, x, NULL, y);
}

void dense_forward(const Pass *pass, Dense *dense, int64_t rows, const void *x, void *y)
{
    multiply(pass, dense, rows, x, parameters_weight(pass->parameters, dense->bias), y);
}

static ActivationGradients activation_gradients(const Pass *pass, const Dense *dense, void *d_y)
{
    return (ActivationGradients){d_y, gradient(pass, dense->bias), dense_fp8_copy(pass, dense, OPERAND_GRADIENT)};
}

static LinearGradients prepare_gradients(const Pass *pass, const Dense *dense, const void *d_y, void *d_x,
                                         bool add_to_d_x)
{
    cast_under(pass, ARITHMETIC_FP8_CALIBRATION, dense, OPERAND_GRADIENT, d_y);
    return (LinearGradients){.d_y = d_y,
                             .d_x = d_x,
                             .add_to_d_x = add_to_d_x,
                             .d_weight = gradient(pass, dense->weight),
                             .d_y_fp8 = dense_fp8_copy(pass, dense, OPERAND_GRADIENT),
                             .scratch = pass->fp8->scratch};
}

static void matmul_backward(const Pass *pass, const Dense *dense, const void *d_y, void *d_x, bool add_to_d_x,
                            float *d_bias)
{
    Backend *backend = pass->backend;
    const Dense *source = dense->source;
    LinearGradients gradients = prepare_gradients(pass, dense, d_y, source ? NULL : d_x, add_to_d_x);
    gradients.d_bias = d_bias;
    backend->ops.linear_backward(backend, &dense->linear, &gradients);
    if (source)
        backend->ops.linear_activation_backward(backend, &(LinearActivationOp){source->linear, source->activation},
                                                &(LinearActivationGradients){dense->linear, d_y, gradients.d_y_fp8,
                                                                             activation_gradients(pass, source, d_x)});
}

void dense_backward(const Pass *pass, const Dense *dense, const void *d_y, void *d_x, bool add_to_d_x)
{
    matmul_backward(pass, dense, d_y, d_x, add_to_d_x, dense->linear.bias ? gradient(pass, dense->bias) : NULL);
}

void dense_activation_forward(const Pass *pass, Dense *dense, Activation activation, int64_t rows, const void *x,
                              void *pre_activation, void *y)
{
    prepare_matmul(pass, dense, rows, x, NULL, pre_activation);
    dense->activation = (ActivationOp){rows,
                                       dense->outputs,
                                       activation,
                                       pre_activation,
                                       master(pass, dense->bias),
                                       y,
                                       dense_fp8_copy(pass, dense->reader, OPERAND_INPUT)};
    (dense->reader ? pass->backend->ops.linear_activation
                   : unfused_linear_activation)(pass->backend, &(LinearActivationOp){dense->linear, dense->activation});
}

void dense_activation_backward(const Pass *pass, const Dense *dense, void *d_y, void *d_x, bool add_to_d_x)
{
    const ActivationGradients gradients = activation_gradients(pass, dense, d_y);
    if (!dense->reader)
        pass->backend->ops.activation_backward(pass->backend, &dense->activation, &gradients);
    dense_backward(pass, dense, d_y, d_x, add_to_d_x);
}

uint32_t *attention_plan_keep_bits(Arena *arena, const EncoderOptions *options, double dropout_probability)
{
    const BatchShape shape = options->capacity;
    const int64_t size_bytes =
        attention_keep_bits_bytes(shape.rows, shape.seq_len, options->config.num_attention_heads);
    const bool is_used = options->tensor_cores && options->training && dropout_threshold(dropout_probability);
    return is_used && size_bytes ? arena_take(arena, size_bytes, 1) : NULL;
}

float *attention_plan_unfinished_sums(Arena *arena, const EncoderOptions *options)
{
    const BatchShape shape = options->capacity;
    const int64_t size_bytes = attention_unfinished_sums_bytes(shape.rows, shape.seq_len, options->config.hidden_size);
    return options->tensor_cores && size_bytes ? arena_take(arena, size_bytes, 1) : NULL;
}

/* Also takes the gradient of the projection's bias. */
static void attention_backward(const Pass *pass, const AttentionOp *attention, const Dense *qkv,
                               AttentionGradients gradients)
{
    gradients.d_bias = gradient(pass, qkv->bias);
    gradients.d_qkv_fp8 = dense_fp8_copy(pass, qkv, OPERAND_GRADIENT);
    pass->backend->ops.attention_backward(pass->backend, attention, &gradients);
}

void attention_qkv_backward(const Pass *pass, const AttentionOp *attention, const Dense *qkv,
                            AttentionGradients gradients, void *d_x, bool add_to_d_x)
{
    attention_backward(pass, attention, qkv, gradients);
    matmul_backward(pass, qkv, gradients.d_qkv, d_x, add_to_d_x, NULL);
}

SlotQueries slot_queries_plan(Arena *arena, int64_t slots, int32_t width)
{
    void *x = arena_take_tensor(arena, slots, width);
    return (SlotQueries){x, arena_take_tensor(arena, slots, 3 * (int64_t)width)};
}

/* NULL stays NULL. */
static void *skip_bytes(const void *address, int64_t size_bytes)
{
    return address ? (char *)address + size_bytes : NULL;
}

/* The two parts of a QKV matmul. They share its fp8 copies and scales. */
static LinearOp query_part(const Pass *pass, const Dense *qkv, SlotQueries queries)
{
    LinearOp part = qkv->linear;
    part.rows = batch_slots(pass->batch.shape);
    part.outputs = qkv->inputs;
    part.output_stride = qkv->outputs;
    part.x = queries.x;
    part.y = queries.y;
    if (part.fp8.x.values)
        part.fp8.x.values = queries.x;
    return part;
}

static LinearOp key_value_part(const Pass *pass, const Dense *qkv)
{
    const int64_t width = qkv->inputs, element_bytes = precision_bytes(pass->backend->precision);
    LinearOp part = qkv->linear;
    part.outputs = 2 * qkv->inputs;
    part.output_stride = qkv->outputs;
    part.weight = skip_bytes(part.weight, width * width * element_bytes);
    part.bias = skip_bytes(part.bias, width * element_bytes);
    part.y = skip_bytes(part.y, width * element_bytes);
    part.fp8.weight.values = skip_bytes(part.fp8.weight.values, width * width);
    part.fp8.transposed_weight = skip_bytes(part.fp8.transposed_weight, width);
    return part;
}

static LinearGradients key_value_gradients(const Pass *pass, const Dense *qkv, LinearGradients whole)
{
    const int64_t width = qkv->inputs;
    LinearGradients part = whole;
    part.d_y = skip_bytes(whole.d_y, width * precision_bytes(pass->backend->precision));
    part.d_y_fp8.values = skip_bytes(whole.d_y_fp8.values, width);
    part.d_weight = skip_bytes(whole.d_weight, width * width * (int64_t)sizeof(float));
    return part;
}

/* Gathers the slots' rows of what a matmul reads: the tensor's fp8 copy if it has one, or else the tensor. */
static void gather_operand(const Pass *pass, const void *tensor, Fp8Copy copy, int32_t width, int32_t stride, void *to)
{
    const int32_t packing = copy.values ? 2 : 1;
    const GatherOp op = {.rows = batch_slots(pass->batch.shape),
                         .width = width / packing,
                         .x = copy.values ? copy.values : tensor,
                         .indices = pass->batch.slot_tokens,
                         .y = to,
                         .stride = stride / packing};
    pass->backend->ops.gather(pass->backend, &op);
}

void slot_qkv_forward(const Pass *pass, Dense *qkv, SlotQueries queries, const void *x, void *y)
{
    Backend *backend = pass->backend;
    const int64_t tokens = batch_tokens(pass->batch.shape);
    const int32_t width = qkv->inputs;
    prepare_matmul(pass, qkv, tokens, x, parameters_weight(pass->parameters, qkv->bias), y);
    const LinearOp query = query_part(pass, qkv, queries), key_value = key_value_part(pass, qkv);
    gather_operand(pass, x, qkv->linear.fp8.x, width, width, queries.x);
    backend->ops.linear(backend, &query);
    backend->ops.gather(backend,
                        &(GatherOp){tokens, width, queries.y, pass->batch.token_slots, y, .stride = qkv->outputs});
    backend->ops.linear(backend, &key_value);
}

void attention_slot_qkv_backward(const Pass *pass, const AttentionOp *attention, const Dense *qkv, SlotQueries queries,
                                 AttentionGradients gradients, void *d_x, void *d_slots, bool add_d_slots)
{
    Backend *backend = pass->backend;
    const int32_t width = qkv->inputs;
    attention_backward(pass, attention, qkv, gradients);
    const LinearGradients whole = prepare_gradients(pass, qkv, gradients.d_qkv, d_x, false);
    const LinearOp query = query_part(pass, qkv, queries), key_value = key_value_part(pass, qkv);
    const LinearGradients d_key_value = key_value_gradients(pass, qkv, whole);
    LinearGradients d_query = whole;
    d_query.d_y = queries.y;
    d_query.d_y_fp8.values = whole.d_y_fp8.values ? queries.y : NULL;
    d_query.d_x = d_slots;
    d_query.add_to_d_x = add_d_slots;
    /* The fp8 scratch is sized for the whole matmul, and slots may outnumber tokens. */
    assert(!whole.d_y_fp8.values ||
           linear_scratch_bytes(query.rows, width, width) <= linear_scratch_bytes(key_value.rows, width, qkv->outputs));

    gather_operand(pass, whole.d_y, whole.d_y_fp8, width, qkv->outputs, queries.y);
    backend->ops.linear_backward(backend, &query, &d_query);
    backend->ops.linear_backward(backend, &key_value, &d_key_value);
    backend->ops.gather(backend,
                        &(GatherOp){key_value.rows, width, d_slots, pass->batch.token_slots, d_x, .add_to_y = true});
}

static void normalize(const Pass *pass, Norm *norm, Rows rows, void *x, Dropout dropout, NormOutput output)
{
    NormOp *op = &norm->op;
    op->rows = rows.count;
    op->row_tokens = rows.tokens;
    op->seq_len = pass->batch.shape.seq_len;
    op->x = x;
    op->gamma = master(pass, norm->gamma);
    op->beta = master(pass, norm->beta);
    op->dropout = dropout;
    op->y = output.y;
    op->mean = output.mean;
    op->rstd = output.rstd;
    op->y_fp8 = dense_fp8_copy(pass, norm->reader, OPERAND_INPUT);
    pass->backend->ops.norm(pass->backend, op);
}

static void normalize_backward(const Pass *pass, const Norm *norm, void *d_y, const void *d_sum, void *d_x)
{
    const NormGradients gradients = {.d_y = d_y,
                                     .d_x = d_x,
                                     .d_gamma = gradient(pass, norm->gamma),
                                     .d_beta = gradient(pass, norm->beta),
                                     .d_bias = norm->source ? gradient(pass, norm->source->bias) : NULL,
                                     .d_sum = d_sum,
                                     .d_x_fp8 = dense_fp8_copy(pass, norm->source, OPERAND_GRADIENT)};
    pass->backend->ops.norm_backward(pass->backend, &norm->op, &gradients);
}

void dense_norm_forward(const Pass *pass, Dense *dense, Norm *norm, Rows rows, const void *x, Dropout dropout,
                        const void *residual, void *sum, NormOutput output)
{
    multiply(pass, dense, rows.count, x, NULL, sum);
    norm->source = dense;
    norm->op.bias = master(pass, dense->bias);
    norm->op.residual = residual;
    normalize(pass, norm, rows, sum, dropout, output);
}

void dense_norm_backward(const Pass *pass, const Norm *norm, void *d_y, const void *d_sum, void *spare, void *d_x)
{
    void *d_matmul = norm->op.dropout.threshold ? spare : NULL;
    normalize_backward(pass, norm, d_y, d_sum, d_matmul);
    dense_backward(pass, norm->source, d_matmul ? d_matmul : d_y, d_x, false);
}

void norm_forward(const Pass *pass, Norm *norm, int64_t rows, void *x, Dropout dropout, NormOutput output)
{
    norm->op.dropout_last = true;
    normalize(pass, norm, (Rows){rows, NULL}, x, dropout, output);
}

void norm_backward(const Pass *pass, const Norm *norm, void *d_y)
{
    normalize_backward(pass, norm, d_y, NULL, NULL);
}

void dense_loss(const Pass *pass, const Dense *dense, const HeadInput *input)
{
    const CrossEntropyOp op = {.rows = dense->linear.rows,
                               .classes = pass->parameters->tensors[dense->weight].rows,
                               .width = dense->outputs,
                               .logits = dense->linear.y,
                               .labels = input->labels,
                               .weight = pass->training ? input->loss_weight : NULL,
                               .loss_scale = pass->loss_scale,
                               .tally = input->tally};
    pass->backend->ops.cross_entropy(pass->backend, &op);
}
