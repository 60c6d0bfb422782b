/* bert.h: BERT with its two pretraining heads, as transformers' BertForPreTraining computes it. */
#ifndef PRETRAIN_MODEL_BERT_H
#define PRETRAIN_MODEL_BERT_H

#include "model/model.h"

Model *bert_create(const ModelOptions *options, Parameters *parameters);

#endif
