/* heads.h: the pretraining heads. Both read the encoder's output at the batch's slots, [slots, hidden], and their
 * backward passes set their own rows of its gradient. `spare` is a tensor of that size too. */
#ifndef PRETRAIN_MODEL_HEADS_H
#define PRETRAIN_MODEL_HEADS_H

#include "model/blocks.h"

/* logits = layernorm(activation(dense(x))) E^T + b, where E is the word embedding. */
typedef struct {
    Dense transform, decoder;
    Norm norm;
    Activation activation;
    void *product, *activated, *logits;
    NormOutput normed;
} MlmHead;

/* The word embedding, which is padded to suit the decoder's product, and the decoder, which adds only its bias. */
int mlm_head_create_table(Parameters *parameters, const ModelConfig *config, const char *name);
Dense mlm_head_tie_decoder(Parameters *parameters, int table, const char *bias_name);

void mlm_head_plan(MlmHead *head, Arena *arena, BatchShape capacity);
void mlm_head_forward(const Pass *pass, MlmHead *head, const void *hidden);
void mlm_head_backward(const Pass *pass, const MlmHead *head, void *spare, void *d_hidden);

/* logits = classifier(tanh(pooler(x))). Does nothing on a batch without NSP slots. */
typedef struct {
    Dense pooler, classifier;
    void *product, *pooled, *logits;
} NspHead;

void nsp_head_plan(NspHead *head, Arena *arena, BatchShape capacity);
void nsp_head_forward(const Pass *pass, NspHead *head, const void *hidden);
void nsp_head_backward(const Pass *pass, const NspHead *head, void *spare, void *d_hidden);

#endif
