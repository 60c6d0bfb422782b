/* tokenizer_config.h: what tokenizer_config.json and the class that it names add to a tokenizer's rules. */
#ifndef PRETRAIN_TOKENIZER_TOKENIZER_CONFIG_H
#define PRETRAIN_TOKENIZER_TOKENIZER_CONFIG_H

#include "tokenizer/vocab_internal.h"

#define BERT_TOKENIZER_CLASS "BertTokenizer"
/* It follows tokenizer.json and nothing else. */
#define GENERIC_TOKENIZER_CLASS "PreTrainedTokenizerFast"

/* Finds the class, and applies vocab->config to the added tokens and to the rules, except for the casing.
 * `model_config` is the config.json beside it, or NULL. */
bool tokenizer_config_apply(Vocab *vocab, const json_t *model_config, Error *error);

/* Whether the class is known to follow tokenizer.json alone. */
bool tokenizer_config_is_generic(const Vocab *vocab);
/* Sets a field of a step of the rules, and notes if that changes it. Takes the reference to `value`. */
void tokenizer_config_override(Vocab *vocab, json_t *step, const char *key, json_t *value);

/* Warns if transformers would not use the tokenizer as it is used here. Call it after vocab_finish. */
void tokenizer_config_warn(const Vocab *vocab);

#endif
