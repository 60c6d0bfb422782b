/* keys.h: the one table of keys, which drives parsing, --help, the comparison on resume and docs/config.md. */
#ifndef PRETRAIN_CONFIG_KEYS_H
#define PRETRAIN_CONFIG_KEYS_H

#include "config/config.h"
#include "config/suggest.h"

/* What happens when a run is resumed with a value that differs from its checkpoint's. */
typedef enum {
    CHANGE_REFUSED,
    CHANGE_APPLIED, /* and logged */
    CHANGE_FREE,    /* the key applies to one invocation, and is not saved with the run */
} KeyChange;

typedef struct {
    const char *group, *name;
    size_t offset; /* in Config */
    ValueSpec spec;
    const char *default_text;
    KeyChange change;
    const char *help;
} Key;

/* Grouped, and ended by an entry whose name is NULL. */
extern const Key config_keys[];

/* NULL if there is none. */
const Key *key_find(const char *name);
Suggestion key_nearest(const char *name);
/* The key that other trainers mean by this name, such as learning_rate for lr, or NULL. */
const Key *key_find_equivalent(const char *name);

/* Does nothing if a source of higher precedence has set the key, but still checks the text. */
bool key_set(const Key *key, Config *config, const char *text, ConfigSource source, Error *error);
/* A key of another architecture does not apply. key_counterpart gives the closest one that does, or NULL. */
bool key_applies(const Key *key, const Config *config);
const Key *key_counterpart(const Key *key, const Config *config);
ValueText key_format(const Key *key, const Config *config);
ConfigSource key_source(const Key *key, const Config *config);

static inline bool key_is_in_model(const Key *key)
{
    return key->offset - offsetof(Config, model) < sizeof(ModelConfig);
}

/* Whether a model folder's config.json holds the key. */
static inline bool key_is_in_hf_config(const Key *key, const Config *config)
{
    return key_is_in_model(key) && key_applies(key, config) &&
           (key->offset != offsetof(Config, model.adapter_size) || config->model.adapter_size);
}

#endif
