/* vocab_json.c: entries, casing and added tokens from tokenizer.json and the JSON files beside it. */
#include "tokenizer/vocab_json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "util/log.h"
#include "util/memory.h"

bool vocab_add_entry(StringTable *entries, Text entry, Error *error)
{
    if (entries->count == VOCAB_MAX_SIZE)
        return error_set(error, ERROR_INPUT, "a vocabulary may have %d entries at most; check that this is one",
                         VOCAB_MAX_SIZE);
    if (entry.length > VOCAB_MAX_ENTRY_BYTES)
        return error_set(error, ERROR_INPUT, "an entry is longer than %d bytes; a vocabulary has one token a line",
                         VOCAB_MAX_ENTRY_BYTES);
    for (int64_t at = 0, size; at < entry.length; at += size) {
        int32_t code;
        size = utf8proc_iterate((const uint8_t *)entry.bytes + at, entry.length - at, &code);
        if (size < 0 || code == 0 || code == '\n')
            return error_set(error, ERROR_INPUT, "an entry is not a line of UTF-8 text; save the file as UTF-8");
    }
    string_table_append(entries, entry.bytes, (int)entry.length);
    return true;
}

static Casing casing_from_json(const json_t *value)
{
    return json_is_true(value) ? CASING_LOWER : json_is_false(value) ? CASING_KEEP : CASING_AUTO;
}

static bool place_token(const char **tokens, int64_t capacity, const char *token, const json_t *id, Error *error)
{
    const double index = json_number_value(id);
    if (!token || !json_is_number(id) || index < 0 || index >= (double)capacity)
        return error_set(error, ERROR_INPUT, "\"%s\" has no id between 0 and %" PRId64 "; export the tokenizer again",
                         token ? token : "", capacity - 1);
    tokens[(int64_t)index] = token;
    return true;
}

/* Trims a token as reading it from a vocab.txt would. `token` is NULL for an id that the JSON skips. */
static Text json_entry(const char *token)
{
    return token ? text_trim_end(text_of(token)) : text_of("");
}

bool vocab_json_read_entries(LoadedVocab *loaded, const json_t *root, Error *error)
{
    json_t *words = json_object_get(json_object_get(root, "model"), "vocab");
    const json_t *added = json_object_get(root, "added_tokens");
    StringTable *entries = &loaded->entries;
    int64_t count = (int64_t)(json_object_size(words) + json_array_size(added)) + loaded->vocab_txt.count;
    const char **tokens = memory_allocate(count, sizeof *tokens);
    bool ok = true;
    for (void *at = json_object_iter(words); ok && at; at = json_object_iter_next(words, at))
        ok = place_token(tokens, count, json_object_iter_key(at), json_object_iter_value(at), error);
    for (size_t i = 0; ok && i < json_array_size(added); i++) {
        const json_t *token = json_array_get(added, i);
        ok = place_token(tokens, count, json_string_value(json_object_get(token, "content")),
                         json_object_get(token, "id"), error);
    }
    while (count > 0 && json_entry(tokens[count - 1]).length == 0)
        count--;
    for (int32_t id = 0; id < min_i64(count, loaded->vocab_txt.count); id++)
        tokens[id] = tokens[id] ? tokens[id] : string_table_text(&loaded->vocab_txt, id);
    for (int64_t id = 0; ok && id < count; id++)
        ok = vocab_add_entry(entries, json_entry(tokens[id]), error);
    free(tokens);
    return ok;
}

bool vocab_json_has_string(const json_t *object, const char *key, const char *expected)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text && strcmp(text, expected) == 0;
}

/* The normalizer is BERT's own, or a sequence of steps. */
static Casing normalizer_casing(const json_t *normalizer)
{
    const json_t *steps = json_object_get(normalizer, "normalizers");
    Casing casing = CASING_AUTO;
    for (size_t i = 0; i < (steps ? json_array_size(steps) : 1); i++) {
        const json_t *step = steps ? json_array_get(steps, i) : normalizer;
        if (vocab_json_has_string(step, "type", "Lowercase") || json_is_true(json_object_get(step, "lowercase")))
            return CASING_LOWER;
        if (json_is_false(json_object_get(step, "lowercase")))
            casing = CASING_KEEP;
    }
    return casing;
}

/* A few models lower-case without stripping accents, or the reverse. Shards and checkpoints have one setting for
 * both. */
static void check_other_rules(LoadedVocab *loaded, const char *path, const json_t *settings, const char *chinese_key)
{
    const Casing casing = loaded->casing;
    const Casing accents = casing_from_json(json_object_get(settings, "strip_accents"));
    const bool other_accents = accents != CASING_AUTO && casing != CASING_AUTO && accents != casing;
    const bool other_chinese = json_is_false(json_object_get(settings, chinese_key));
    loaded->copy_files |= other_accents || other_chinese;
    if (other_accents)
        log_warning_once(
            "%s: strip_accents is not followed: accents are stripped exactly when text is lower-cased; to keep "
            "this tokenizer's ids, give `pretrain prepare` its input_ids",
            path);
    if (other_chinese)
        log_warning_once("%s: %s is not followed: each Chinese character is a word; to keep this tokenizer's ids, give "
                         "`pretrain prepare` its input_ids",
                         path, chinese_key);
}

void vocab_json_read_normalizer(LoadedVocab *loaded, const char *path, const json_t *root)
{
    const json_t *normalizer = json_object_get(root, "normalizer");
    loaded->casing = normalizer_casing(normalizer);
    check_other_rules(loaded, path, normalizer, "handle_chinese_chars");
}

static void warn_about_added_tokens(LoadedVocab *loaded, const char *path)
{
    loaded->copy_files = true;
    log_warning_once(
        "%s: added tokens keep their ids, but match only whole words of the text; to keep this tokenizer's "
        "ids, give `pretrain prepare` its input_ids",
        path);
}

void vocab_json_check_added_tokens(LoadedVocab *loaded, const char *path, const json_t *root)
{
    const json_t *words = json_object_get(json_object_get(root, "model"), "vocab");
    const json_t *added = json_object_get(root, "added_tokens");
    bool has_new = false;
    for (size_t i = 0; i < json_array_size(added); i++)
        has_new |= !json_object_get(words, json_string_value(json_object_get(json_array_get(added, i), "content")));
    if (has_new)
        warn_about_added_tokens(loaded, path);
}

/* Hugging Face lets tokenizer_config.json override tokenizer.json. */
bool vocab_json_read_config(LoadedVocab *loaded, const char *path, json_t *root, Error *error)
{
    (void)error;
    const Casing casing = casing_from_json(json_object_get(root, "do_lower_case"));
    loaded->casing = casing != CASING_AUTO ? casing : loaded->casing;
    check_other_rules(loaded, path, root, "tokenize_chinese_chars");
    return true;
}

/* Older versions of transformers store added tokens as {"token": id}, with ids that follow those of vocab.txt. */
bool vocab_json_read_added_tokens(LoadedVocab *loaded, const char *path, json_t *root, Error *error)
{
    const int64_t known = loaded->entries.count, end = known + (int64_t)json_object_size(root);
    const char **tokens = memory_allocate(end, sizeof *tokens);
    bool ok = true;
    for (void *at = json_object_iter(root); ok && at; at = json_object_iter_next(root, at)) {
        const char *token = json_object_iter_key(at);
        ok = place_token(tokens, end, token, json_object_iter_value(at), error);
        loaded->copy_files |= *token != '[';
    }
    for (int64_t id = known; ok && id < end && tokens[id]; id++)
        ok = vocab_add_entry(&loaded->entries, json_entry(tokens[id]), error);
    if (!ok)
        error_prefix(error, "%s", path);
    else if (loaded->entries.count > known)
        warn_about_added_tokens(loaded, path);
    free(tokens);
    return ok;
}
