/* model_folder.c: config.json to and from the model's keys. */
#include "formats/model_folder.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "config/keys.h"
#include "util/file.h"
#include "util/memory.h"

/* The size is what transformers takes when config.json is silent. */
static const struct {
    const char *name;
    int vocab_size;
} architectures[] = {
    [MODEL_TYPE_BERT] = {"BertForPreTraining", 30522}, [MODEL_TYPE_MODERNBERT] = {"ModernBertForMaskedLM", 50368}};

static bool is_stored(const Key *key, const Config *config)
{
    return key_is_in_model(key) && key_applies(key, config) &&
           (key->offset != offsetof(Config, model.adapter_size) || config->model.adapter_size);
}

/* Every key is written, because transformers silently gives an absent one the base model's value. */
bool model_folder_write_config(const char *folder, const Config *config, int cls_id, int sep_id, Error *error)
{
    json_t *json =
        json_pack("{s:[s], s:s, s:i, s:b}", "architectures", architectures[config->model.model_type].name, "dtype",
                  "float32", "pad_token_id", config->model.pad_token_id, "tie_word_embeddings", true);
    if (config->model.model_type == MODEL_TYPE_MODERNBERT)
        json_object_update_new(json, json_pack("{s:i, s:i, s:i, s:i}", "bos_token_id", cls_id, "cls_token_id", cls_id,
                                               "eos_token_id", sep_id, "sep_token_id", sep_id));
    for (const Key *key = config_keys; key->name; key++) {
        if (!is_stored(key, config))
            continue;
        const ValueText value = key_format(key, config);
        json_object_set_new(json, key->name,
                            key->spec.type == VALUE_REAL  ? json_real(strtod(value.text, NULL))
                            : key->spec.type == VALUE_INT ? json_integer(strtol(value.text, NULL, 10))
                                                          : json_string(value.text));
    }
    char *dumped = json_dumps(json, JSON_INDENT(2) | JSON_SORT_KEYS | JSON_REAL_PRECISION(15));
    char *text = memory_format("%s\n", dumped), *path = memory_format("%s/config.json", folder);
    const bool ok = file_write(path, text, (int64_t)strlen(text), error);
    free(path);
    free(text);
    free(dumped);
    json_decref(json);
    return ok;
}

static bool check_shape(Config *saved, Error *error)
{
    saved->model.vocab_size =
        saved->model.vocab_size ? saved->model.vocab_size : architectures[saved->model.model_type].vocab_size;
    saved->seq_len = saved->model.max_position_embeddings;
    saved->nsp = false;
    return config_check(saved, error);
}

/* Comes first, since another architecture's keys would give stranger errors. */
static bool check_architecture(const char *path, Error *error)
{
    json_t *json = json_load_file(path, 0, NULL);
    const char *type = json_string_value(json_object_get(json, "model_type"));
    const bool ok =
        !type || strcasecmp(type, "bert") == 0 || strcasecmp(type, "modernbert") == 0 ||
        error_set(error, ERROR_INPUT,
                  "%s: the model is a \"%.40s\", and pretrain runs only BERT and ModernBERT; choose one of those, "
                  "such as google-bert/bert-base-uncased",
                  path, type);
    json_decref(json);
    return ok;
}

static bool load_config(const char *folder, Config *saved, Error *error)
{
    if (!file_is_folder(folder))
        return error_set(error, ERROR_INPUT, "%s: is not a folder; name a checkpoint, such as runs/NAME/latest",
                         folder);
    char *path = memory_format("%s/config.json", folder), *latest = memory_format("%s/latest", folder);
    const bool ok = file_exists(path) ? check_architecture(path, error) && config_load_model(saved, path, error) &&
                                            check_shape(saved, error)
                                      : error_set(error, ERROR_INPUT,
                                                  "%s: has no config.json, so it is not a model folder; name a "
                                                  "checkpoint, such as %s",
                                                  folder, file_exists(latest) ? latest : "runs/NAME/latest");
    free(latest);
    free(path);
    return ok;
}

bool model_folder_adopt_config(const char *folder, Config *config, ModelConfig *stored, Error *error)
{
    Config saved = config_defaults();
    if (!load_config(folder, &saved, error))
        return false;
    *stored = saved.model;
    if (!config->model.vocab_size)
        config->model.vocab_size = saved.model.vocab_size;
    for (const Key *key = config_keys; key->name; key++) {
        if (!is_stored(key, &saved))
            continue;
        const ValueText theirs = key_format(key, &saved), ours = key_format(key, config);
        if (key_source(key, config) != SOURCE_DEFAULT && key->change == CHANGE_REFUSED &&
            strcmp(theirs.text, ours.text) != 0)
            return error_set(error, ERROR_INPUT,
                             "%s = %s, but the model in %s has %s; leave the key out, or use that model's config",
                             key->name, ours.text, folder, theirs.text);
        if (!key_set(key, config, theirs.text, SOURCE_DEFAULT, error))
            return false;
    }
    return true;
}
