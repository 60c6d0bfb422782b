/* modernbert.h: ModernBERT, as transformers' ModernBertForMaskedLM computes it. */
#ifndef PRETRAIN_MODEL_MODERNBERT_H
#define PRETRAIN_MODEL_MODERNBERT_H

#include "model/model.h"

Model *modernbert_create(const ModelOptions *options, Parameters *parameters);

#endif
