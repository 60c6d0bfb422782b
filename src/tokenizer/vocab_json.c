/* vocab_json.c: entries and added tokens are placed by their ids, which a file may give in any order. */
#include "tokenizer/vocab_json.h"

#include <inttypes.h>
#include <stdlib.h>

#include "tokenizer/json_fields.h"
#include "util/memory.h"

static const struct {
    const char *key;
    TokenFlag flag;
} token_options[] = {{"single_word", TOKEN_SINGLE_WORD},
                     {"lstrip", TOKEN_LSTRIP},
                     {"rstrip", TOKEN_RSTRIP},
                     {"normalized", TOKEN_NORMALIZED},
                     {"special", TOKEN_SPECIAL}};

/* Tokens by id, with NULL for an id that the file skips. */
typedef struct {
    const char **tokens;
    int64_t capacity;
} Placement;

static Placement placement_create(size_t capacity)
{
    const int64_t limited = min_i64((int64_t)capacity, VOCAB_MAX_SIZE);
    return (Placement){memory_allocate(limited, sizeof(const char *)), limited};
}

static bool place(Placement placement, const char *token, double id, Error *error)
{
    if (!token || id < 0 || id >= (double)placement.capacity)
        return error_set(error, ERROR_INPUT,
                         "\"%.200s\" has no id between 0 and %" PRId64 "; export the tokenizer again",
                         token ? token : "", placement.capacity - 1);
    placement.tokens[(int64_t)id] = token;
    return true;
}

static double id_of(const json_t *id)
{
    return json_is_number(id) ? json_number_value(id) : NO_TOKEN;
}

/* `words` is {"token": id} or, for Unigram, [["token", score]]. */
static bool place_all(Placement placement, json_t *words, Error *error)
{
    bool ok = true;
    for (void *at = json_object_iter(words); ok && at; at = json_object_iter_next(words, at))
        ok = place(placement, json_object_iter_key(at), id_of(json_object_iter_value(at)), error);
    for (size_t i = 0; ok && i < json_array_size(words); i++)
        ok = place(placement, json_string_value(json_array_get(json_array_get(words, i), 0)), (double)i, error);
    return ok;
}

uint8_t vocab_json_token_flags(const json_t *token)
{
    uint8_t flags = TOKEN_ADDED;
    for (int i = 0; i < COUNT_OF(token_options); i++)
        flags |= field_flag(token, token_options[i].key, false) ? token_options[i].flag : 0;
    return flags;
}

static bool place_added(Vocab *vocab, Placement placement, const json_t *added, Error *error)
{
    for (int64_t id = 0; id < placement.capacity; id++)
        vocab->flags[id] = placement.tokens[id] ? 0 : TOKEN_OUTSIDE_MODEL;
    for (size_t i = 0; i < json_array_size(added); i++) {
        const json_t *token = json_array_get(added, i);
        const double id = id_of(json_object_get(token, "id"));
        if (!place(placement, field_string(token, "content"), id, error))
            return false;
        vocab->flags[(int64_t)id] |= vocab_json_token_flags(token);
    }
    return true;
}

static bool read_entries(Vocab *vocab, json_t *words, const json_t *added, const Vocab *lines, Error *error)
{
    const int32_t line_count = lines ? vocab_size(lines) : 0;
    const Placement placement = placement_create(json_object_size(words) + json_array_size(words) +
                                                 json_array_size(added) + (size_t)line_count);
    bool ok = place_all(placement, words, error) && place_added(vocab, placement, added, error);
    int64_t count = placement.capacity;
    while (count > 0 && !(placement.tokens[count - 1] && *placement.tokens[count - 1]))
        vocab->flags[--count] = 0;
    for (int32_t id = 0; ok && id < count; id++) {
        const char *token = placement.tokens[id] ? placement.tokens[id] : id < line_count ? vocab_token(lines, id) : "";
        ok = vocab_add_entry(vocab, text_of(token), error);
    }
    free(placement.tokens);
    return ok;
}

static void read_model(Vocab *vocab, const json_t *model)
{
    vocab->type = tokenizer_type_for_json(model);
    const char *name = field_string(model, "type");
    Error error;
    if (!vocab->type)
        vocab_refuse_text(vocab, "the model %.80s", name ? name : "WordLevel");
    else if (!fields_check_known(model, vocab->type->fields, &error))
        vocab_refuse_text(vocab, "a %s model with %s", vocab->type->name, error.message);
    if (vocab->type)
        vocab->type->read_json(vocab, model);
}

bool vocab_json_read(Vocab *vocab, json_t *root, const Vocab *lines, Error *error)
{
    json_t *model = json_object_get(root, "model"), *words = json_object_get(model, "vocab");
    if (!json_is_object(words) && !json_is_array(words))
        return error_set(error, ERROR_INPUT,
                         "has no model.vocab; give a tokenizer.json, a vocab.txt, a vocab.json or a model's folder");
    if (!read_entries(vocab, words, json_object_get(root, "added_tokens"), lines, error))
        return false;
    read_model(vocab, model);
    json_object_del(model, "vocab");
    json_object_del(model, "merges");
    json_object_del(root, "added_tokens");
    fields_restore_integers(root);
    vocab->rules = json_incref(root);
    return true;
}

bool vocab_json_read_added_ids(Vocab *vocab, json_t *ids, Error *error)
{
    const Placement placement = placement_create((size_t)vocab_size(vocab) + json_object_size(ids));
    bool ok = place_all(placement, ids, error);
    for (int32_t id = 0; ok && id < placement.capacity && id <= vocab_size(vocab); id++) {
        const char *token = placement.tokens[id];
        if (token && id == vocab_size(vocab)) {
            vocab->flags[id] = TOKEN_OUTSIDE_MODEL;
            ok = vocab_add_entry(vocab, text_of(token), error);
        }
        if (ok && token && !(vocab->flags[id] & TOKEN_ADDED) && strcmp(vocab_token(vocab, id), token) == 0)
            vocab->flags[id] |= TOKEN_ADDED | TOKEN_NORMALIZED;
    }
    free(placement.tokens);
    return ok;
}

static json_t *byte_level(void)
{
    return json_pack("{s:s, s:b, s:b, s:b}", "type", "ByteLevel", "add_prefix_space", false, "trim_offsets", true,
                     "use_regex", true);
}

json_t *vocab_json_byte_level_rules(void)
{
    return json_pack("{s:n, s:o, s:o, s:{s:s}}", "normalizer", "pre_tokenizer", byte_level(), "decoder", byte_level(),
                     "model", "type", "BPE");
}

static json_t *write_added_tokens(const Vocab *vocab)
{
    json_t *added = json_array();
    for (int32_t id = 0; id < vocab_size(vocab); id++) {
        if (!(vocab->flags[id] & TOKEN_ADDED))
            continue;
        json_t *token = json_pack("{s:i, s:s}", "id", id, "content", vocab_token(vocab, id));
        for (int i = 0; i < COUNT_OF(token_options); i++)
            json_object_set_new(token, token_options[i].key, json_boolean(vocab->flags[id] & token_options[i].flag));
        json_array_append_new(added, token);
    }
    return added;
}

/* RoBERTa's differs from BERT's only for a pair of texts. */
static json_t *write_post_processor(const Vocab *vocab)
{
    const SpecialIds special = vocab_special_ids(vocab);
    const bool is_roberta = tokenizer_files_find(&vocab->files, "merges.txt") != NULL;
    json_t *processor =
        json_pack("{s:s, s:[s, i], s:[s, i]}", "type", is_roberta ? "RobertaProcessing" : "BertProcessing", "sep",
                  vocab_token(vocab, special.sep), special.sep, "cls", vocab_token(vocab, special.cls), special.cls);
    if (is_roberta)
        json_object_update_new(processor, json_pack("{s:b, s:b}", "trim_offsets", true, "add_prefix_space", false));
    return processor;
}

json_t *vocab_json_write(const Vocab *vocab)
{
    json_t *root = json_pack("{s:s, s:o}", "version", "1.0", "added_tokens", write_added_tokens(vocab));
    json_object_update_new(root, json_deep_copy(vocab->rules));
    if (!json_object_get(root, "post_processor"))
        json_object_set_new(root, "post_processor", write_post_processor(vocab));
    json_t *model = json_object_get(root, "model");
    if (vocab->type == &wordpiece_tokenizer)
        json_object_set_new(model, "unk_token", json_string(vocab_token(vocab, vocab->model.unk)));
    vocab->type->write_json(vocab, model);
    return root;
}
