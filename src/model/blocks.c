/* blocks.c: operations tied to their parameters. */
#include "model/blocks.h"

static const float *master(const Pass *pass, int tensor)
{
    return parameters_address(pass->parameters, STORE_MASTER, tensor);
}

static float *gradient(const Pass *pass, int tensor)
{
    return parameters_address(pass->parameters, STORE_GRADIENT, tensor);
}

Dense dense_create_unbiased(Parameters *parameters, int32_t inputs, int32_t outputs, const char *prefix,
                            const char *name)
{
    Dense dense = {.bias = NO_TENSOR, .inputs = inputs, .outputs = (int32_t)round_up(outputs, 8)};
    parameters_align(parameters);
    dense.weight =
        parameters_add(parameters, TENSOR_MATRIX, outputs, dense.outputs, inputs, "%s.%s.weight", prefix, name);
    return dense;
}

Dense dense_create(Parameters *parameters, int32_t inputs, int32_t outputs, const char *prefix, const char *name)
{
    Dense dense = dense_create_unbiased(parameters, inputs, outputs, prefix, name);
    dense.bias = parameters_add(parameters, TENSOR_BIAS, outputs, dense.outputs, 1, "%s.%s.bias", prefix, name);
    return dense;
}

Norm norm_create_unbiased(Parameters *parameters, int32_t width, double epsilon, const char *prefix, const char *name)
{
    Norm norm = {.beta = NO_TENSOR, .op = {.width = width, .epsilon = (float)epsilon}};
    norm.gamma = parameters_add(parameters, TENSOR_GAIN, width, width, 1, "%s.%s.weight", prefix, name);
    parameters->tensors[norm.gamma].is_norm = true;
    return norm;
}

Norm norm_create(Parameters *parameters, int32_t width, double epsilon, const char *prefix, const char *name)
{
    Norm norm = norm_create_unbiased(parameters, width, epsilon, prefix, name);
    norm.beta = parameters_add(parameters, TENSOR_BIAS, width, width, 1, "%s.%s.bias", prefix, name);
    parameters->tensors[norm.beta].is_norm = true;
    return norm;
}

NormOutput norm_plan(Arena *arena, int64_t rows, int32_t width)
{
    NormOutput output;
    output.y = arena_take_tensor(arena, rows, width);
    output.mean = arena_take(arena, rows, sizeof(float));
    output.rstd = arena_take(arena, rows, sizeof(float));
    return output;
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
    pass->backend->ops.gather(pass->backend, &(GatherOp){rows, width, x, indices, y});
}

void *pass_row(const Pass *pass, const void *tensor, int64_t row, int32_t width)
{
    return (char *)tensor + row * width * precision_bytes(pass->backend->precision);
}

static void multiply(const Pass *pass, Dense *dense, int64_t rows, const void *x, const void *bias, void *y)
{
    dense->linear = (LinearOp){.rows = rows,
                               .inputs = dense->inputs,
                               .outputs = dense->outputs,
                               .x = x,
                               .weight = parameters_weight(pass->parameters, dense->weight),
                               .bias = bias,
                               .y = y,
                               .master = !pass->parameters->weights};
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

void dense_backward(const Pass *pass, const Dense *dense, const void *d_y, void *d_x, bool add_to_d_x)
{
    const LinearGradients gradients = {.d_y = d_y,
                                       .d_x = d_x,
                                       .add_to_d_x = add_to_d_x,
                                       .d_weight = gradient(pass, dense->weight),
                                       .d_bias = dense->linear.bias ? gradient(pass, dense->bias) : NULL};
    pass->backend->ops.linear_backward(pass->backend, &dense->linear, &gradients);
}

void dense_activation_forward(const Pass *pass, Dense *dense, Activation activation, int64_t rows, const void *x,
                              void *product, void *y)
{
    multiply(pass, dense, rows, x, NULL, product);
    dense->activation = (ActivationOp){rows, dense->outputs, activation, product, master(pass, dense->bias), y};
    pass->backend->ops.activation(pass->backend, &dense->activation);
}

void dense_activation_backward(const Pass *pass, const Dense *dense, void *d_y, void *d_x, bool add_to_d_x)
{
    pass->backend->ops.activation_backward(pass->backend, &dense->activation,
                                           &(ActivationGradients){d_y, gradient(pass, dense->bias)});
    dense_backward(pass, dense, d_y, d_x, add_to_d_x);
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
    pass->backend->ops.norm(pass->backend, op);
}

static void normalize_backward(const Pass *pass, const Norm *norm, void *d_y, const void *d_sum, void *d_x)
{
    const NormGradients gradients = {.d_y = d_y,
                                     .d_x = d_x,
                                     .d_gamma = gradient(pass, norm->gamma),
                                     .d_beta = gradient(pass, norm->beta),
                                     .d_bias = norm->source ? gradient(pass, norm->source->bias) : NULL,
                                     .d_sum = d_sum};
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
    void *d_product = norm->op.dropout.threshold ? spare : NULL;
    normalize_backward(pass, norm, d_y, d_sum, d_product);
    dense_backward(pass, norm->source, d_product ? d_product : d_y, d_x, false);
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

void dense_loss(const Pass *pass, const Dense *dense, const int32_t *labels, const float *weight, Tally *tally)
{
    const CrossEntropyOp op = {.rows = dense->linear.rows,
                               .classes = pass->parameters->tensors[dense->weight].rows,
                               .width = dense->outputs,
                               .logits = dense->linear.y,
                               .labels = labels,
                               .weight = pass->training ? weight : NULL,
                               .loss_scale = pass->loss_scale,
                               .tally = tally};
    pass->backend->ops.cross_entropy(pass->backend, &op);
}
