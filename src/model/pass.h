/* pass.h: what a model is built with, and one forward and backward pass of a micro-batch through it. */
#ifndef PRETRAIN_MODEL_PASS_H
#define PRETRAIN_MODEL_PASS_H

#include "config/model_config.h"
#include "model/fp8_products.h"

typedef struct {
    ModelConfig config;
    BatchShape capacity;
    bool training, recompute;
    bool every_token;  /* the encoder gives its output at every token, not only at the slots; never for training */
    bool tensor_cores; /* attention gets the buffers that those kernels use: dropout bits and partial sums */
    Fp8Products *fp8;  /* the encoder adds to this the matmuls that may run in fp8; or NULL */
} EncoderOptions;

/* How the matmuls in the encoder's layers are computed. The heads always use ARITHMETIC_PLAIN. */
typedef enum {
    ARITHMETIC_PLAIN,
    ARITHMETIC_FP16_ACCUMULATION,
    ARITHMETIC_FP8_CALIBRATION, /* plain, while the maxima for the first fp8 scales are taken */
    ARITHMETIC_FP8,
} Arithmetic;

/* A tally for each group of slots. */
typedef struct {
    Tally groups[BATCH_SLOT_GROUPS];
} Losses;

/* The batch, `loss_scale` and `losses` are in device memory. */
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

static inline Activation model_activation(HiddenAct act)
{
    return act == HIDDEN_ACT_GELU ? ACTIVATION_GELU_ERF : ACTIVATION_GELU_TANH;
}

/* Over all groups, and not divided by their counts. */
static inline double losses_sum(const Losses *losses)
{
    double sum = 0;
    for (int group = 0; group < BATCH_SLOT_GROUPS; group++)
        sum += losses->groups[group].loss;
    return sum;
}

#endif
