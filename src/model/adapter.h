/* adapter.h: the bottleneck adapter of Houlsby et al., x + up(GELU(down(x))), between a projection's dropout and its
 * residual and norm. The projection is frozen. */
#ifndef PRETRAIN_MODEL_ADAPTER_H
#define PRETRAIN_MODEL_ADAPTER_H

#include "model/blocks.h"

typedef struct {
    Dense down, up;
    Activation activation;
    const Dense *projection;
    DropoutOp dropout;
} Adapter;

/* What the backward pass needs: `input` is [rows, hidden], and the other two are [rows, adapter_size]. */
typedef struct {
    void *input, *pre_activation, *activated;
} AdapterTensors;

/* Adds tensors named PREFIX.BLOCK.adapter.down and .up, which start near zero. */
Adapter adapter_create(Parameters *parameters, const ModelConfig *config, Activation activation, const char *prefix,
                       const char *block);
AdapterTensors adapter_plan(Arena *arena, const ModelConfig *config, int64_t rows);

/* As dense_norm_forward and dense_norm_backward, with the adapter after the dropout. `spare` is [rows, hidden], and d_x
 * has room for [rows, size] too. */
void adapted_norm_forward(const Pass *pass, Dense *dense, Adapter *adapter, Norm *norm, Rows rows, const void *x,
                          Dropout dropout, const void *residual, AdapterTensors kept, void *spare, void *sum,
                          NormOutput output);
void adapted_norm_backward(const Pass *pass, const Adapter *adapter, const Norm *norm, void *d_y, void *spare,
                           void *d_x);

#endif
