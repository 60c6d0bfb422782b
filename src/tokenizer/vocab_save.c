/* vocab_save.c: writes a vocabulary as the files that transformers reads. What it was loaded from is copied, and only
 * what is missing or was overruled is written anew. */
#include <stdlib.h>

#include "tokenizer/json_fields.h"
#include "tokenizer/special_tokens.h"
#include "tokenizer/tokenizer_config.h"
#include "tokenizer/vocab_json.h"
#include "util/file.h"
#include "util/memory.h"

#define CONFIG_NAME "tokenizer_config.json"

enum { USUAL_MAX_LENGTH = 512 };

/* What the tokenizer is saved for. */
typedef struct {
    const char *folder;
    int max_length;  /* 0 without a model */
    bool needs_json; /* transformers will use the generic class, whatever the config names */
} Target;

bool vocab_owns_file(const char *name)
{
    return tokenizer_files_match(name);
}

void vocab_set_max_length(Vocab *vocab, int length)
{
    vocab->stated_max_length = length;
}

static bool has_file(const Vocab *vocab, const char *name)
{
    return tokenizer_files_find(&vocab->files, name) != NULL;
}

static bool save_lines(const Vocab *vocab, const char *path, Error *error)
{
    const StringTable *entries = &vocab->entries;
    const int64_t size_bytes = entries->starts[entries->count];
    char *text = memory_allocate(size_bytes, 1);
    for (int64_t at = 0; at < size_bytes; at++)
        text[at] = (char)(entries->text[at] ? entries->text[at] : '\n');
    const bool ok = file_write(path, text, size_bytes, error);
    free(text);
    return ok;
}

/* Releases `json`. */
static bool save_json(json_t *json, int indent, const char *path, Error *error)
{
    char *dump = json_dumps(json, JSON_INDENT(indent));
    json_decref(json);
    if (!dump)
        return error_set(error, ERROR_SYSTEM, "%s: no memory to write it", path);
    char *text = memory_format("%s\n", dump);
    const bool ok = file_write(path, text, (int64_t)strlen(text), error);
    free(text);
    free(dump);
    return ok;
}

static bool save_tokenizer_json(const Vocab *vocab, const char *path, Error *error)
{
    return save_json(vocab_json_write(vocab), 1, path, error);
}

bool vocab_save_file(const Vocab *vocab, const char *path, Error *error)
{
    return (vocab->is_bert ? save_lines : save_tokenizer_json)(vocab, path, error);
}

bool vocab_is_trained_file(Text start)
{
    const Text lines = text_of("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n");
    const Text json =
        text_of("{\n \"version\": \"1.0\",\n \"added_tokens\": [\n  {\n   \"id\": 0,\n   \"content\": \"[PAD]\"");
    return text_starts_with(start, lines.bytes, lines.length) || text_starts_with(start, json.bytes, json.length);
}

static json_t *parse_file(const Vocab *vocab, const char *name)
{
    const TokenizerFile *file = tokenizer_files_find(&vocab->files, name);
    json_t *root = file ? json_loadb(file->bytes, (size_t)file->size_bytes, JSON_DECODE_INT_AS_REAL, NULL) : NULL;
    fields_restore_integers(root);
    return root;
}

/* The generic class has no special tokens of its own, and any other has only its usual ones. */
static void name_special_tokens(const Vocab *vocab, json_t *config, bool is_bert_class)
{
    json_t *map = parse_file(vocab, "special_tokens_map.json");
    for (int role = 0; role < ROLE_COUNT; role++) {
        const char *key = special_token_keys[role];
        const char *token = vocab->roles[role] == NO_TOKEN ? NULL : vocab_token(vocab, vocab->roles[role]);
        if (token && !field_is_set(config, key) && !field_is_set(map, key) &&
            !(is_bert_class && strcmp(token, bert_special_tokens[role]) == 0))
            json_object_set_new(config, key, json_string(token));
    }
    json_decref(map);
}

static void name_class(const Vocab *vocab, json_t *config, const char *name)
{
    json_object_set_new(config, "tokenizer_class", json_string(name));
    if (strcmp(name, GENERIC_TOKENIZER_CLASS) == 0 && !json_object_get(config, "model_input_names"))
        json_object_set_new(config, "model_input_names", json_pack("[s, s]", "input_ids", "attention_mask"));
    name_special_tokens(vocab, config, strcmp(name, BERT_TOKENIZER_CLASS) == 0);
}

static const char *class_for(const Vocab *vocab, bool needs_json)
{
    if (needs_json && !vocab->unsupported)
        return GENERIC_TOKENIZER_CLASS;
    if (vocab->tokenizer_class && !tokenizer_config_is_generic(vocab))
        return vocab->tokenizer_class;
    return vocab->is_bert ? BERT_TOKENIZER_CLASS : GENERIC_TOKENIZER_CLASS;
}

/* For a tokenizer that came without one. */
static json_t *new_config(const Vocab *vocab, int max_length, bool needs_json)
{
    json_t *config = json_object();
    if (field_is(json_object_get(vocab->rules, "normalizer"), "type", "BertNormalizer"))
        json_object_set_new(config, "do_lower_case", json_boolean(vocab->lower_case));
    json_object_set_new(config, "model_max_length", json_integer(max_length));
    name_class(vocab, config, class_for(vocab, needs_json));
    return config;
}

/* The generic class gives segment ids only if it is told to. */
static void ask_for_segments(json_t *config)
{
    json_array_insert_new(json_object_get(config, "model_input_names"), 1, json_string("token_type_ids"));
}

/* A config that new_config wrote declares nothing of the user's, so it is made again to suit each model. */
static bool has_own_config(const Vocab *vocab)
{
    const int length = (int)json_integer_value(json_object_get(vocab->config, "model_max_length"));
    json_t *usual = new_config(vocab, length, false), *generic = new_config(vocab, length, true);
    bool is_ours = json_equal(vocab->config, usual) || json_equal(vocab->config, generic);
    ask_for_segments(usual);
    is_ours |= json_equal(vocab->config, usual);
    json_decref(usual);
    json_decref(generic);
    return has_file(vocab, CONFIG_NAME) && !is_ours;
}

/* `type` may be NULL. */
static bool folder_has_model_type(const char *folder, const char *type)
{
    char *path = memory_format("%s/config.json", folder);
    json_t *model_config = json_load_file(path, JSON_DECODE_INT_AS_REAL, NULL);
    const bool same = type && field_is(model_config, "model_type", type);
    json_decref(model_config);
    free(path);
    return same;
}

static json_t *completed_config(const Vocab *vocab, const Target *target)
{
    json_t *config = json_deep_copy(vocab->config);
    /* Without a tokenizer_class, transformers goes by the model_type in config.json. */
    if (!field_is_set(config, "tokenizer_class") && !folder_has_model_type(target->folder, vocab->model_type))
        name_class(vocab, config, class_for(vocab, target->needs_json));
    if (target->needs_json && !vocab->unsupported)
        name_special_tokens(vocab, config, false);
    /* BERT's own tokenizer is shared by models of every size, and must not give one more tokens than it can take. */
    const double stated = json_number_value(json_object_get(config, "model_max_length"));
    if (vocab->is_bert && target->max_length > 0 && (stated <= 0 || stated > target->max_length))
        json_object_set_new(config, "model_max_length", json_integer(target->max_length));
    return config;
}

/* NULL if the file can be copied. */
static json_t *config_to_write(const Vocab *vocab, const Target *target)
{
    const int length = target->max_length > 0 ? target->max_length : USUAL_MAX_LENGTH;
    const bool is_own = has_own_config(vocab);
    json_t *config = is_own ? completed_config(vocab, target) : new_config(vocab, length, target->needs_json);
    if (!is_own && folder_has_model_type(target->folder, "bert"))
        ask_for_segments(config);
    if (vocab->stated_max_length > 0)
        json_object_set_new(config, "model_max_length", json_integer(vocab->stated_max_length));
    json_t *original = parse_file(vocab, CONFIG_NAME);
    const bool unchanged = json_equal(config, original);
    json_decref(original);
    if (unchanged)
        json_decref(config);
    return unchanged ? NULL : config;
}

/* For BERT's rules it is written from the entries, which drops a byte order mark that transformers would trip on. */
static bool writes_lines(const Vocab *vocab)
{
    const StringTable *entries = &vocab->entries;
    return vocab->type == &wordpiece_tokenizer && (vocab->is_bert || !has_file(vocab, "vocab.txt")) &&
           !memchr(entries->text, '\n', entries->starts[entries->count]);
}

static bool writes_tokenizer_json(const Vocab *vocab, const Target *target)
{
    if (vocab->unsupported)
        return false;
    if (has_file(vocab, "tokenizer.json"))
        return vocab->rules_overridden && (vocab->casing_overruled || target->needs_json);
    return target->needs_json || (vocab->type != &wordpiece_tokenizer && !has_file(vocab, "vocab.json"));
}

static bool save(const Vocab *vocab, const Target *target, Error *error)
{
    const bool new_lines = writes_lines(vocab), new_json = writes_tokenizer_json(vocab, target);
    json_t *config = config_to_write(vocab, target);
    char *lines_path = memory_format("%s/vocab.txt", target->folder);
    char *json_path = memory_format("%s/tokenizer.json", target->folder);
    char *config_path = memory_format("%s/" CONFIG_NAME, target->folder);
    bool ok = (!new_lines || save_lines(vocab, lines_path, error)) &&
              (!new_json || save_tokenizer_json(vocab, json_path, error)) &&
              (!config || save_json(json_incref(config), 2, config_path, error));
    for (int i = 0; ok && i < vocab->files.count; i++) {
        const TokenizerFile *file = &vocab->files.files[i];
        char *path = memory_format("%s/%s", target->folder, file->name);
        const bool is_written = (new_lines && strcmp(path, lines_path) == 0) ||
                                (new_json && strcmp(path, json_path) == 0) ||
                                (config && strcmp(path, config_path) == 0);
        ok = is_written || file_write(path, file->bytes, file->size_bytes, error);
        free(path);
    }
    json_decref(config);
    free(lines_path);
    free(json_path);
    free(config_path);
    return ok;
}

bool vocab_save(const Vocab *vocab, const char *folder, int model_max_length, Error *error)
{
    return save(vocab, &(Target){folder, model_max_length, false}, error);
}

bool vocab_save_as_json(const Vocab *vocab, const char *folder, int model_max_length, Error *error)
{
    return save(vocab, &(Target){folder, model_max_length, true}, error);
}
