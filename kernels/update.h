/* update.h: the state of an optimizer step, and its arithmetic as every back end performs it. */
#ifndef PRETRAIN_KERNELS_UPDATE_H
#define PRETRAIN_KERNELS_UPDATE_H

#include <float.h>
#include <math.h>

#include "util/base.h"

enum { UPDATE_CHUNK_ELEMENTS = 8192, LOSS_SCALE_GROWTH_INTERVAL = 1000, LOSS_SCALE_MAX = 1 << 30 };

typedef enum { OPTIMIZER_ADAMW, OPTIMIZER_LAMB } OptimizerKind;

typedef struct {
    OptimizerKind kind;
    double beta1, beta2;
    float epsilon, weight_decay;
    float max_grad_norm; /* 0 is no clipping */
} OptimizerSettings;

/* A piece of one tensor in the flat parameter arrays. Norms are summed chunk by chunk, in a fixed order. */
typedef struct {
    int64_t offset;                 /* in elements, a multiple of 8 */
    int32_t count;                  /* a multiple of 8, at most UPDATE_CHUNK_ELEMENTS */
    int32_t decays;                 /* 0 for biases and layernorms */
    int32_t first_chunk, end_chunk; /* of the same tensor, for LAMB's trust ratio */
} UpdateChunk;

/* Carried from step to step in device memory, and saved in checkpoints. */
typedef struct {
    int64_t applied_updates; /* the t of bias correction, which skipped steps do not advance */
    int64_t skipped_updates;
    float loss_scale; /* gradients arrive multiplied by this; 1 unless the precision is fp16 */
    int32_t steps_at_scale;
} Scaler;

/* What one step decided, once the gradient norm was known. */
typedef struct {
    float grad_norm;                           /* without the loss scale, before clipping */
    int32_t skipped;                           /* the norm was not finite: weights and moments stay as they are */
    float gradient_factor;                     /* undoes the loss scale and clips */
    float first_correction, second_correction; /* 1 / (1 - beta^t) */
} UpdateDecision;

/* Clips as torch.nn.utils.clip_grad_norm_ does, and updates the loss scaler. */
PORTABLE UpdateDecision update_decide(const OptimizerSettings *settings, double sum_of_squares, bool dynamic_scale,
                                      Scaler *scaler)
{
    const float norm = (float)(sqrt(sum_of_squares) / scaler->loss_scale);
    UpdateDecision decision = {norm, !(norm <= FLT_MAX), 1 / scaler->loss_scale, 0, 0};
    if (decision.skipped) {
        scaler->skipped_updates++;
        scaler->steps_at_scale = 0;
        if (dynamic_scale)
            scaler->loss_scale = fmaxf(scaler->loss_scale / 2, 1);
        return decision;
    }
    if (settings->max_grad_norm > 0)
        decision.gradient_factor *= fminf(1, settings->max_grad_norm / (norm + 1e-6f));
    double first_power = 1, second_power = 1, beta1 = settings->beta1, beta2 = settings->beta2;
    for (int64_t bits = ++scaler->applied_updates; bits; bits /= 2, beta1 *= beta1, beta2 *= beta2) {
        first_power *= bits % 2 ? beta1 : 1;
        second_power *= bits % 2 ? beta2 : 1;
    }
    decision.first_correction = (float)(1 / (1 - first_power));
    decision.second_correction = (float)(1 / (1 - second_power));
    if (dynamic_scale && ++scaler->steps_at_scale >= LOSS_SCALE_GROWTH_INTERVAL) {
        scaler->steps_at_scale = 0;
        scaler->loss_scale = fminf(scaler->loss_scale * 2, (float)LOSS_SCALE_MAX);
    }
    return decision;
}

/* As NVIDIA's FusedLAMB: tensors without weight decay take a plain Adam step. */
PORTABLE float update_trust_ratio(float weight_decay, double weight_squares, double direction_squares)
{
    const bool adapts = weight_decay != 0 && weight_squares > 0 && direction_squares > 0;
    return adapts ? (float)sqrt(weight_squares / direction_squares) : 1;
}

#endif
