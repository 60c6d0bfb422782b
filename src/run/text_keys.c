/* text_keys.c: a run's config.cfg repeats every key, so a key counts as set only if it differs from its default. */
#include "run/text_keys.h"

#include "config/keys.h"
#include "data/store/dataset.h"
#include "util/log.h"

bool text_keys_read_options(const Config *config, ReadOptions *read, Error *error)
{
    *read = (ReadOptions){.field = *config->field ? config->field : NULL,
                          .encoding = *config->encoding ? config->encoding : NULL,
                          .skip_bad_records = config->skip_bad_records};
    return !*config->layout || format_find(config->layout, &read->format, error);
}

double text_keys_holdout(const Config *config)
{
    return *config->eval_data ? 0 : config->holdout;
}

static bool is_text(const char *path)
{
    return *path && !dataset_path_is_shards(path);
}

static void warn_if_set(const Config *config, const char *name, const char *shards)
{
    const Key *key = key_find(name);
    const ValueText value = key_format(key, config);
    if (!*value.text || strcmp(value.text, key->default_text) == 0)
        return;
    if (*shards)
        log_warning_once("%s = %s has no effect, since %s holds shards and not text; it is a flag of `pretrain "
                         "prepare` too",
                         name, value.text, shards);
    else
        log_warning_once("%s = %s has no effect on the built-in sample; give --data your text", name, value.text);
}

void text_keys_warn_unused(const Config *config)
{
    static const char *const reading_keys[] = {"layout", "field", "encoding", "skip_bad_records"};
    if (config->holdout > 0 && *config->eval_data)
        log_warning_once("holdout = %g has no effect, since eval_data is given; leave one of them out",
                         config->holdout);
    /* A run that goes on from its cached shards still has the keys that made them. */
    if (is_text(config->data) || (*config->data && text_cache_is_cached(config->data)))
        return;
    if (!*config->eval_data)
        warn_if_set(config, "holdout", config->data);
    if (is_text(config->eval_data))
        return;
    for (int i = 0; i < COUNT_OF(reading_keys); i++)
        warn_if_set(config, reading_keys[i], *config->data ? config->data : config->eval_data);
}
