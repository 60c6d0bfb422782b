/* adapter.c: the adapter's skip connection is added to the layer's residual, so its second matmul feeds an ordinary
 * fused layernorm. */
#include "model/adapter.h"

#include <stdio.h>

static const float initial_std = 1e-3f;

Adapter adapter_create(Parameters *parameters, const ModelConfig *config, Activation activation, const char *prefix,
                       const char *block)
{
    char name[80];
    snprintf(name, sizeof name, "%s.%s.adapter", prefix, block);
    const int first = parameters->tensor_count;
    Adapter adapter = {.activation = activation};
    adapter.down = dense_create(parameters, config->hidden_size, config->adapter_size, name, "down");
    adapter.up = dense_create(parameters, config->adapter_size, config->hidden_size, name, "up");
    parameters_mark(parameters, first, PART_ADAPTER);
    parameters->tensors[adapter.down.weight].std = initial_std;
    parameters->tensors[adapter.up.weight].std = initial_std;
    return adapter;
}

AdapterTensors adapter_plan(Arena *arena, const ModelConfig *config, int64_t rows)
{
    AdapterTensors kept;
    kept.input = arena_take_tensor(arena, rows, config->hidden_size);
    kept.pre_activation = arena_take_tensor(arena, rows, config->adapter_size);
    kept.activated = arena_take_tensor(arena, rows, config->adapter_size);
    return kept;
}

void adapted_norm_forward(const Pass *pass, Dense *dense, Adapter *adapter, Norm *norm, Rows rows, const void *x,
                          Dropout dropout, const void *residual, AdapterTensors kept, void *spare, void *sum,
                          NormOutput output)
{
    dense_multiply(pass, dense, rows.count, x, kept.input);
    adapter->projection = dense;
    adapter->dropout = (DropoutOp){.rows = rows.count,
                                   .width = dense->outputs,
                                   .x = kept.input,
                                   .bias = parameters_address(pass->parameters, STORE_MASTER, dense->bias),
                                   .residual = residual,
                                   .sum = spare,
                                   .dropout = dropout,
                                   .seq_len = pass->batch.shape.seq_len,
                                   .row_tokens = rows.tokens};
    pass->backend->ops.dropout(pass->backend, &adapter->dropout);
    dense_activation_forward(pass, &adapter->down, adapter->activation, rows.count, kept.input, kept.pre_activation,
                             kept.activated);
    dense_norm_forward(pass, &adapter->up, norm, rows, kept.activated, (Dropout){0}, spare, sum, output);
}

void adapted_norm_backward(const Pass *pass, const Adapter *adapter, const Norm *norm, void *d_y, void *spare,
                           void *d_x)
{
    dense_norm_backward(pass, norm, d_y, NULL, NULL, d_x);
    dense_activation_backward(pass, &adapter->down, d_x, spare, false);
    pass->backend->ops.dropout_backward(pass->backend, &adapter->dropout, &(DropoutGradients){d_y, spare});
    dense_cast_gradient(pass, adapter->projection, spare);
    dense_backward(pass, adapter->projection, spare, d_x, false);
}
