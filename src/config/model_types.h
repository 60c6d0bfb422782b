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
    const char *const *keys;  /* those that not every type has; several types may list the same key */
    const KeyValue *defaults; /* where transformers' defaults for this type differ from those in keys.c */
    const KeyValue *required; /* members of config.json that are not keys here, with their only supported value */
    bool has_nsp_head;
    bool rotary; /* positions are rotary, not learned embeddings */
} ModelTypeKeys;

/* The values of the key, ended by {0}. */
extern const ValueWord model_type_words[];
extern const ModelTypeKeys model_types[MODEL_TYPE_COUNT];

#endif
