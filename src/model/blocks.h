/* blocks.h: the parts that encoders are built from. Each ties operations to parameters, and remembers its last forward
 * call, so that its backward call needs only the gradients. */
#ifndef PRETRAIN_MODEL_BLOCKS_H
#define PRETRAIN_MODEL_BLOCKS_H

#include "model/head.h"

/* A linear layer. Its bias is fused into the activation or norm that follows it, or else added by the matmul itself. */
typedef struct Dense Dense;

struct Dense {
    int weight, bias; /* tensor numbers; the second may be NO_TENSOR */
    int32_t inputs, outputs;
    bool in_layer; /* in an encoder layer, so it uses the pass's arithmetic */
    bool has_fp8;
    int fp8_product;
    /* Within an MLP: `reader` consumes this layer's activation, and `source` produces this layer's input. */
    const Dense *reader, *source;
    LinearOp linear;
    ActivationOp activation;
};

/* A layernorm, with the bias, dropout and residual before it. */
typedef struct {
    int gamma, beta;              /* tensor numbers; the second may be NO_TENSOR */
    const Dense *source, *reader; /* the linear layers before and after it; either may be NULL */
    NormOp op;
} Norm;

/* What a norm writes: [rows, width], [rows] and [rows]. */
typedef struct {
    void *y;
    float *mean, *rstd;
} NormOutput;

/* The rows that a part runs on: every token, or only those that a loss reads. */
typedef struct {
    int64_t count;
    const int32_t *tokens; /* NULL for every token */
} Rows;

/* The operands of a query projection at the slots. In an fp8 pass, x and the gradient are held as fp8 copies. */
typedef struct {
    void *x; /* [slots, width] */
    void *y; /* [slots, 3 * width], laid out like the QKV tensor: the queries, and later their gradient */
} SlotQueries;

/* Add tensors named PREFIX.NAME.weight and .bias. The outputs are padded to a multiple of 8. */
Dense dense_create(Parameters *parameters, int32_t inputs, int32_t outputs, const char *prefix, const char *name);
Norm norm_create(Parameters *parameters, int32_t width, double epsilon, const char *prefix, const char *name);
/* The same without the bias. */
Dense dense_create_unbiased(Parameters *parameters, int32_t inputs, int32_t outputs, const char *prefix,
                            const char *name);
Norm norm_create_unbiased(Parameters *parameters, int32_t width, double epsilon, const char *prefix, const char *name);
/* The word embeddings, padded with extra rows so that the tied decoder's matmul is aligned. */
int word_embeddings_create(Parameters *parameters, const ModelConfig *config, const char *name);
NormOutput norm_plan(Arena *arena, int64_t rows, int32_t width);

/* Registers an encoder layer's matmuls, given in the order of LayerMatmul. In a layer that gathers the slots, only the
 * QKV matmul runs in fp8. */
void dense_join_layer(Dense *const matmuls[LAYER_MATMULS], const EncoderOptions *options, bool gathers_slots);
/* Links the two as an MLP, so that a back end may fuse the activation with the matmuls. */
void dense_join_mlp(Dense *expand, Dense *contract);
/* Where the operation that produces a matmul's input, or its output's gradient, must write an fp8 copy. Empty unless
 * the pass runs that matmul in fp8. `dense` may be NULL. */
Fp8Copy dense_fp8_copy(const Pass *pass, const Dense *dense, Fp8Operand operand);
/* Writes the fp8 copy of a gradient whose producer does not. */
void dense_cast_gradient(const Pass *pass, const Dense *dense, const void *d_y);

/* The buffer for one layer's attention dropout mask, or NULL if it would go unused. */
uint32_t *attention_plan_keep_bits(Arena *arena, const EncoderOptions *options, double dropout_probability);
/* The buffer for attention's partial sums, which all layers share, or NULL if it would go unused. */
float *attention_plan_unfinished_sums(Arena *arena, const EncoderOptions *options);
/* The backward pass of attention, into gradients.d_qkv, and then of the `qkv` projection, into its parameters'
 * gradients and d_x. */
void attention_qkv_backward(const Pass *pass, const AttentionOp *attention, const Dense *qkv,
                            AttentionGradients gradients, void *d_x, bool add_to_d_x);

SlotQueries slot_queries_plan(Arena *arena, int64_t slots, int32_t width);
/* dense_forward for the QKV matmul of a layer whose output is read only at the slots. Keys and values are projected at
 * every token, and queries at the slots. The other queries are set to zero, since an attention kernel may read them. */
void slot_qkv_forward(const Pass *pass, Dense *qkv, SlotQueries queries, const void *x, void *y);
/* attention_qkv_backward after slot_qkv_forward. It sets d_x, and overwrites `d_slots`, which is [slots, width]. With
 * `add_d_slots` that holds a gradient of x at the slots, such as the residual's, which d_x then includes. */
void attention_slot_qkv_backward(const Pass *pass, const AttentionOp *attention, const Dense *qkv, SlotQueries queries,
                                 AttentionGradients gradients, void *d_x, void *d_slots, bool add_d_slots);

/* Off unless the pass is a training one. */
Dropout pass_dropout(const Pass *pass, double probability, int site);
void pass_gather(const Pass *pass, int64_t rows, int32_t width, const void *x, const int32_t *indices, void *y);
/* The address of row `row` of a tensor. */
void *pass_row(const Pass *pass, const void *tensor, int64_t row, int32_t width);

/* y = x W^T, for a caller that adds the bias itself. */
void dense_multiply(const Pass *pass, Dense *dense, int64_t rows, const void *x, void *y);
/* y = x W^T + b. Backward sets d_x, or adds to it. */
void dense_forward(const Pass *pass, Dense *dense, int64_t rows, const void *x, void *y);
void dense_backward(const Pass *pass, const Dense *dense, const void *d_y, void *d_x, bool add_to_d_x);

/* pre_activation = x W^T and y = activation(pre_activation + b). Backward overwrites d_y. In an MLP, the second
 * matmul's backward call has already applied the activation's derivative. */
void dense_activation_forward(const Pass *pass, Dense *dense, Activation activation, int64_t rows, const void *x,
                              void *pre_activation, void *y);
void dense_activation_backward(const Pass *pass, const Dense *dense, void *d_y, void *d_x, bool add_to_d_x);

/* sum = residual + dropout(x W^T + b) and y = layernorm(sum). Backward turns d_y into the residual's gradient and sets
 * d_x; `spare` is as large as d_y, and needed only with dropout. `d_sum` is as in NormGradients. */
void dense_norm_forward(const Pass *pass, Dense *dense, Norm *norm, Rows rows, const void *x, Dropout dropout,
                        const void *residual, void *sum, NormOutput output);
void dense_norm_backward(const Pass *pass, const Norm *norm, void *d_y, const void *d_sum, void *spare, void *d_x);

/* y = dropout(layernorm(x)). Backward turns d_y into the gradient of x. */
void norm_forward(const Pass *pass, Norm *norm, int64_t rows, void *x, Dropout dropout, NormOutput output);
void norm_backward(const Pass *pass, const Norm *norm, void *d_y);

/* Cross-entropy of dense_forward's output. A training pass overwrites the logits with their gradient. */
void dense_loss(const Pass *pass, const Dense *dense, const HeadInput *input);

#endif
