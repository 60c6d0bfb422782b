/* config_json.c: reads a model's JSON config. Most unknown members are ignored, but those that would change what the
 * model computes are checked. */
#include "config/config_json.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config/keys.h"
#include "config/model_types.h"
#include "util/log.h"

static bool check_other_member(const Config *config, const char *name, const char *text, Error *error)
{
    for (const KeyValue *required = model_types[config->model.model_type].required; required->name; required++)
        if (strcmp(name, required->name) == 0 && strcmp(text, required->value) != 0)
            return error_set(error, ERROR_INPUT, "\"%.80s\" is not supported; it must be %s", text, required->value);
    const Suggestion suggestion = key_nearest(name);
    if (suggestion.best && suggestion.distance > 0 && suggestion.distance <= 2)
        log_warning("the key \"%s\" is ignored; did you mean %s?", name, suggestion.best);
    return true;
}

/* A model's own config.json has a key only under the name that its type gives it. */
static const Key *find_key(const Config *config, const char *name, bool model_only)
{
    for (const Key *key = config_keys; key->name; key++)
        if (key_applies(key, config) && strcmp(model_json_name(&config->model, key->name), name) == 0)
            return key;
    const Key *key = key_find(name);
    return key && model_only && model_json_name(&config->model, key->name) != key->name ? NULL : key;
}

static bool take_member(Config *config, const char *name, const json_t *value, bool model_only, Error *error)
{
    const Key *key = find_key(config, name, model_only);
    if (!value || json_is_null(value) || (key && (!key_applies(key, config) || (model_only && !key_is_in_model(key)))))
        return true;
    char *dumped = json_dumps(value, JSON_ENCODE_ANY);
    const char *text = json_is_string(value) ? json_string_value(value) : dumped ? dumped : "";
    const bool ok =
        key ? key_set(key, config, text, SOURCE_FILE, error) : check_other_member(config, name, text, error);
    free(dumped);
    if (!ok)
        error_prefix(error, "%s", name);
    return ok;
}

static bool is_text(const json_t *value, const char *text)
{
    return json_is_string(value) && strcmp(json_string_value(value), text) == 0;
}

static bool take_rotary(Config *config, const json_t *parameters, const char *key, Error *error)
{
    const json_t *type = json_object_get(parameters, "rope_type");
    if (type && !is_text(type, "default"))
        return error_set(error, ERROR_INPUT, "rope_parameters: only the rope_type \"default\" is supported");
    return take_member(config, key, json_object_get(parameters, "rope_theta"), true, error);
}

static bool take_layer_types(Config *config, const json_t *types, Error *error)
{
    const size_t count = json_array_size(types);
    size_t period = 1;
    while (period < count && !is_text(json_array_get(types, period), "full_attention"))
        period++;
    const size_t stated = (size_t)config->model.global_attn_every_n_layers;
    period = period >= count && stated >= count ? stated : period;
    for (size_t i = 0; i < count; i++)
        if (!is_text(json_array_get(types, i), i % period ? "sliding_attention" : "full_attention"))
            return error_set(error, ERROR_INPUT,
                             "layer_types: only full_attention in layer 0 and at even distances after it is supported");
    json_t *number = json_integer((json_int_t)period);
    const bool ok = take_member(config, "global_attn_every_n_layers", number, true, error);
    json_decref(number);
    return ok;
}

/* transformers 5 writes three of ModernBERT's keys in other forms, which overrule the older ones. */
static bool take_newer_forms(Config *config, const json_t *root, Error *error)
{
    const json_t *rotary = json_object_get(root, "rope_parameters");
    if (json_is_null(json_object_get(root, "local_rope_theta")))
        config->model.local_rope_theta = config->model.global_rope_theta;
    return take_rotary(config, json_object_get(rotary, "full_attention"), "global_rope_theta", error) &&
           take_rotary(config, json_object_get(rotary, "sliding_attention"), "local_rope_theta", error) &&
           take_layer_types(config, json_object_get(root, "layer_types"), error);
}

/* Elsewhere the padding id is the vocabulary's, but here it decides which positions the weights were trained with. */
static bool take_padding_id(Config *config, const json_t *value, Error *error)
{
    enum { DEFAULT_ID = 1, FEWEST_POSITIONS = 8 };
    const json_int_t id = json_is_integer(value) ? json_integer_value(value) : value ? -1 : DEFAULT_ID;
    if (id < 0 || id >= config->model.max_position_embeddings - FEWEST_POSITIONS)
        return error_set(error, ERROR_INPUT,
                         "pad_token_id: this model's positions count from it, so give a whole number that leaves %d of "
                         "max_position_embeddings",
                         FEWEST_POSITIONS);
    config->model.pad_token_id = (int)id;
    return true;
}

bool config_parse_json(Config *config, const char *name, const char *text, bool model_only, Error *error)
{
    json_error_t fault;
    json_t *root = json_loads(text, JSON_REJECT_DUPLICATES, &fault);
    if (!root)
        return error_set(error, ERROR_INPUT, "%s:%d: is not valid JSON: %s; fix that line", name, fault.line,
                         fault.text);
    /* model_type comes first, because it decides which other keys apply. */
    bool ok = take_member(config, "model_type", json_object_get(root, "model_type"), model_only, error);
    for (void *at = json_object_iter(root); at && ok; at = json_object_iter_next(root, at))
        ok = take_member(config, json_object_iter_key(at), json_object_iter_value(at), model_only, error);
    ok = ok && (!key_applies(key_find("local_rope_theta"), config) || take_newer_forms(config, root, error));
    if (ok && model_only && model_types[config->model.model_type].positions_follow_padding)
        ok = take_padding_id(config, json_object_get(root, "pad_token_id"), error);
    if (!ok)
        error_prefix(error, "%s", name);
    json_decref(root);
    return ok;
}
