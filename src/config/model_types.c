/* model_types.c: a name and a row for each model type. */
#include "config/model_types.h"

#include <stddef.h>

const ValueWord model_type_words[] = {{"bert", MODEL_TYPE_BERT}, {"modernbert", MODEL_TYPE_MODERNBERT}, {0}};

static const char *const bert_keys[] = {
    "type_vocab_size", "hidden_act", "hidden_dropout_prob", "attention_probs_dropout_prob", "layer_norm_eps",
    "adapter_size",    NULL};
static const KeyValue no_defaults[] = {{0}};
static const KeyValue bert_required[] = {{"position_embedding_type", "absolute"},
                                         {"is_decoder", "false"},
                                         {"add_cross_attention", "false"},
                                         {"tie_word_embeddings", "true"},
                                         {0}};

static const char *const modernbert_keys[] = {"hidden_activation",
                                              "embedding_dropout",
                                              "attention_dropout",
                                              "mlp_dropout",
                                              "norm_eps",
                                              "initializer_cutoff_factor",
                                              "local_attention",
                                              "global_attn_every_n_layers",
                                              "global_rope_theta",
                                              "local_rope_theta",
                                              NULL};
static const KeyValue modernbert_defaults[] = {{"num_hidden_layers", "22"},
                                               {"intermediate_size", "1152"},
                                               {"max_position_embeddings", "8192"},
                                               {"nsp", "false"},
                                               {0}};
static const KeyValue modernbert_required[] = {{"tie_word_embeddings", "true"},
                                               {"attention_bias", "false"},
                                               {"mlp_bias", "false"},
                                               {"norm_bias", "false"},
                                               {"classifier_bias", "false"},
                                               {"decoder_bias", "true"},
                                               {"classifier_activation", "gelu"},
                                               {"rope_scaling", "null"},
                                               {0}};

const ModelTypeKeys model_types[MODEL_TYPE_COUNT] = {
    [MODEL_TYPE_BERT] = {bert_keys, no_defaults, bert_required, .has_nsp_head = true},
    [MODEL_TYPE_MODERNBERT] = {modernbert_keys, modernbert_defaults, modernbert_required, .rotary = true},
};
