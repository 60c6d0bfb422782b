/* config.c: defaults, the rules between keys, and writing a config out. */
#include "config/config.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "config/keys.h"
#include "util/memory.h"

Config config_defaults(void)
{
    Config config = {0};
    for (const Key *key = config_keys; key->name; key++) {
        Error error;
        key_set(key, &config, key->default_text, SOURCE_DEFAULT, &error);
    }
    return config;
}

ConfigSource config_source(const Config *config, const void *field)
{
    const Key *key = config_keys;
    while (key->name && (const char *)config + key->offset != field)
        key++;
    assert(key->name);
    return key_source(key, config);
}

static bool check_multiple_of_8(const char *name, int value, Error *error)
{
    return value % 8 == 0 || error_set(error, ERROR_INPUT, "%s = %d is not a multiple of 8; use %d or %d", name, value,
                                       value / 8 * 8, value / 8 * 8 + 8);
}

static bool check_model(const ModelConfig *model, Error *error)
{
    const int width = model->hidden_size, heads = model->num_attention_heads;
    if (!check_multiple_of_8("hidden_size", width, error) ||
        !check_multiple_of_8("intermediate_size", model->intermediate_size, error))
        return false;
    if (width % heads != 0)
        return error_set(error, ERROR_INPUT,
                         "hidden_size = %d is not a multiple of num_attention_heads = %d; change one of them (64 "
                         "values a head is usual)",
                         width, heads);
    if (width / heads > OPS_MAX_HEAD_SIZE)
        return error_set(error, ERROR_INPUT,
                         "hidden_size = %d and num_attention_heads = %d make heads of %d values, and the limit is %d; "
                         "use more heads",
                         width, heads, width / heads, OPS_MAX_HEAD_SIZE);
    return true;
}

bool config_check(const Config *config, Error *error)
{
    if (!check_model(&config->model, error))
        return false;
    if (config->seq_len > config->model.max_position_embeddings)
        return error_set(error, ERROR_INPUT, "seq_len = %d exceeds max_position_embeddings = %d; lower seq_len%s",
                         config->seq_len, config->model.max_position_embeddings,
                         *config->init ? "" : " or raise max_position_embeddings");
    if (config->nsp && config->model.type_vocab_size < 2)
        return error_set(error, ERROR_INPUT,
                         "nsp = true needs two segment types, but type_vocab_size = 1; set nsp = false or "
                         "type_vocab_size = 2");
    return true;
}

char *config_format(const Config *config)
{
    char *text = memory_format("%s", "");
    for (const Key *key = config_keys; key->name; key++) {
        const ValueText value = key_format(key, config);
        const char *quote = !strpbrk(value.text, "#\"' \t") ? "" : strchr(value.text, '"') ? "'" : "\"";
        const bool new_group = key != config_keys && strcmp(key->group, key[-1].group) != 0;
        char *longer = memory_format("%s%s%s =%s%s%s%s\n", text, new_group ? "\n" : "", key->name,
                                     *value.text ? " " : "", quote, value.text, quote);
        free(text);
        text = longer;
    }
    return text;
}
