/* bert.h: BERT's encoder, which several architectures share under their own names. bert_family.c has their rows. */
#ifndef PRETRAIN_MODEL_BERT_H
#define PRETRAIN_MODEL_BERT_H

#include "model/architecture.h"

/* Module names are relative to a layer, except for `layers`, which follows the base prefix. */
struct BertVariant {
    const char *layers;
    const char *qkv[3], *project, *attention_norm, *expand, *contract, *output_norm;
    const char *attention_adapter, *output_adapter; /* the modules that hold the adapters */
    bool has_type_embeddings;
    bool drops_attention_output;
};

Encoder *bert_create_encoder(const EncoderOptions *options, Parameters *parameters);

#endif
