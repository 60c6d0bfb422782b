/* model_types.h: which keys each value of model_type has, and which of transformers' options it supports. What the
 * model computes is in model/architecture.h. */
#ifndef PRETRAIN_CONFIG_MODEL_TYPES_H
#define PRETRAIN_CONFIG_MODEL_TYPES_H

#include <stdbool.h>

#include "config/model_config.h"
#include "config/value.h"

typedef struct {
    const char *name, *value;
} KeyValue;

/* Each list ends with a NULL name. */
typedef struct {
    const char *const *keys;   /* those that not every type has; several types may list the same key */
    const KeyValue *defaults;  /* where transformers' defaults for this type differ from those in keys.c */
    const KeyValue *required;  /* members of config.json that are not keys here, with their only supported value */
    const KeyValue *spellings; /* keys that config.json has under another name, which is the value; or NULL */
    bool has_nsp_head;
    bool positions_follow_padding; /* an example's first position is pad_token_id + 1, not 0 */
    bool rotary;                   /* positions are rotary, not learned embeddings */
} ModelTypeKeys;

/* The values of the key, ended by {0}. */
extern const ValueWord model_type_words[];
extern const ModelTypeKeys model_types[MODEL_TYPE_COUNT];

/* The row of the position table that an example's first token takes, and how many tokens an example may have. */
int model_first_position(const ModelConfig *model);
int model_longest_sequence(const ModelConfig *model);
/* A key's name in this type's config.json. */
const char *model_json_name(const ModelConfig *model, const char *key_name);

#endif
