/* model.h: what the training loop needs of an encoder. Each architecture is written once, against kernels/ops.h. */
#ifndef PRETRAIN_MODEL_MODEL_H
#define PRETRAIN_MODEL_MODEL_H

#include "config/model_config.h"
#include "model/fp8_products.h"

typedef struct {
    ModelConfig config;
    BatchShape capacity;
    bool training, recompute;
    bool headless;     /* the encoder alone, for its states at every token; never for training */
    bool tensor_cores; /* attention gets the room that those kernels can use: keep bits and unfinished sums */
    Fp8Products *fp8;  /* to which the model adds the products that may run in fp8; or NULL */
} ModelOptions;

/* Of the layers' products. The heads always take the first. */
typedef enum {
    ARITHMETIC_PLAIN,
    ARITHMETIC_FP16_ACCUMULATION,
    ARITHMETIC_FP8_CALIBRATION, /* plain, while the maxima for the first fp8 scales are taken */
    ARITHMETIC_FP8,
} Arithmetic;

typedef struct {
    Tally mlm, nsp;
} Losses;

/* One trip of a micro-batch through the model. The batch, `loss_scale` and `losses` are in device memory. */
typedef struct {
    Backend *backend;
    const Parameters *parameters;
    Batch batch;
    bool training; /* dropout is on, and the forward pass leaves the logits' gradients for the backward one */
    Arithmetic arithmetic;
    const Fp8Products *fp8;
    uint64_t dropout_key;
    const float *loss_scale;
    Losses *losses;
} Pass;

typedef struct Model Model;

/* The first member of each architecture's own state. */
struct Model {
    /* Takes the activations from the arena. */
    void (*plan)(Model *model, Arena *arena);
    /* Fills in its constants, once the arena has memory. May be NULL. */
    void (*attach)(Model *model, Backend *backend);
    void (*forward)(Model *model, const Pass *pass);
    /* Follows a training forward pass of the same batch, in stages: 0 is the heads, then come the layers from the last
     * to the first, and then the embeddings. */
    void (*backward)(Model *model, const Pass *pass, int stage);
    /* From this tensor on, no later stage adds to a gradient. */
    int (*first_finished)(const Model *model, int stage);
    /* Where an evaluating pass leaves a slot's logits, and how many there are. */
    const void *(*logits)(const Model *model, const Pass *pass, int64_t slot, int32_t *classes);
    /* Where a headless model leaves its last layer's output, [tokens, hidden]. */
    const void *(*states)(const Model *model);
    void (*destroy)(Model *model);
};

static inline Activation model_activation(HiddenAct act)
{
    return act == HIDDEN_ACT_GELU ? ACTIVATION_GELU_ERF : ACTIVATION_GELU_TANH;
}

static inline int model_stages(const ModelConfig *config)
{
    return config->num_hidden_layers + 2;
}

/* Adds the model's tensors to `parameters`. */
Model *model_create(const ModelOptions *options, Parameters *parameters);

#endif
