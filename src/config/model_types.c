/* model_types.c: a name and a row for each model type. */
#include "config/model_types.h"

const ValueWord model_type_words[] = {{"bert", MODEL_TYPE_BERT}, {"modernbert", MODEL_TYPE_MODERNBERT}, {0}};

const char bert_key_group[] = "BERT model", modernbert_key_group[] = "ModernBERT model";

static const KeyValue no_defaults[] = {{0}};
static const KeyValue bert_required[] = {{"position_embedding_type", "absolute"},
                                         {"is_decoder", "false"},
                                         {"add_cross_attention", "false"},
                                         {"tie_word_embeddings", "true"},
                                         {0}};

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
    [MODEL_TYPE_BERT] = {bert_key_group, no_defaults, bert_required, .has_nsp_head = true},
    [MODEL_TYPE_MODERNBERT] = {modernbert_key_group, modernbert_defaults, modernbert_required, .rotary = true},
};
