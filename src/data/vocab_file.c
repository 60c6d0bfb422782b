/* vocab_file.c: vocabularies on disk, as Hugging Face and Google keep them, and how their casing is found. */
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "data/source.h"
#include "data/vocab_entries.h"
#include "formats/hub_cache.h"
#include "util/file.h"
#include "util/log.h"
#include "util/memory.h"

enum { MAX_FILE_BYTES = 128 << 20, MAX_ENTRY_BYTES = 1024, LETTERS = 26 };

static bool add_entry(StringTable *entries, const char *text, int64_t length, Error *error)
{
    if (entries->count == VOCAB_MAX_SIZE)
        return error_set(error, ERROR_INPUT, "a vocabulary may have %d entries at most; check that this is one",
                         VOCAB_MAX_SIZE);
    if (length > MAX_ENTRY_BYTES)
        return error_set(error, ERROR_INPUT, "an entry is longer than %d bytes; a vocabulary has one token a line",
                         MAX_ENTRY_BYTES);
    for (int64_t at = 0, size; at < length; at += size) {
        int32_t code;
        size = utf8proc_iterate((const uint8_t *)text + at, length - at, &code);
        if (size < 0 || code == 0 || code == '\n')
            return error_set(error, ERROR_INPUT, "an entry is not a line of UTF-8 text; save the file as UTF-8");
    }
    string_table_append(entries, text, (int)length);
    return true;
}

/* An id is a line number, so an empty or repeated line keeps its place, as it does in Hugging Face. */
static bool read_lines(Source *source, StringTable *entries, Error *error)
{
    int64_t repeated_line = 0, blank_lines = 0;
    for (Text line; source_line(source, (int64_t)4 * MAX_ENTRY_BYTES, &line);) {
        const int64_t length = text_trim_end(line).length;
        if (length == 0) {
            blank_lines++;
            continue;
        }
        bool ok = true;
        for (; ok && blank_lines > 0; blank_lines--)
            ok = add_entry(entries, "", 0, error);
        if (!repeated_line && string_table_find(entries, line.bytes, (int)length) >= 0)
            repeated_line = source->line;
        if (!ok || !add_entry(entries, line.bytes, length, error))
            return source_blame(source, error);
    }
    if (repeated_line)
        log_warning("%s:%" PRId64 ": repeats an earlier entry; text gets the later id, as in Hugging Face",
                    source->name, repeated_line);
    return source_check(source, error);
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

/* As it would read back from a vocab.txt. A repeated line there leaves a gap here, which is NULL. */
static Text json_entry(const char *token)
{
    return token ? text_trim_end(text_of(token)) : text_of("");
}

static bool read_json_entries(json_t *words, const json_t *added, StringTable *entries, Error *error)
{
    int64_t count = (int64_t)(json_object_size(words) + json_array_size(added));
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
    for (int64_t id = 0; ok && id < count; id++)
        ok = add_entry(entries, json_entry(tokens[id]).bytes, json_entry(tokens[id]).length, error);
    free(tokens);
    return ok;
}

static bool has_text(const json_t *object, const char *key, const char *expected)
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
        if (has_text(step, "type", "Lowercase") || json_is_true(json_object_get(step, "lowercase")))
            return CASING_LOWER;
        if (json_is_false(json_object_get(step, "lowercase")))
            casing = CASING_KEEP;
    }
    return casing;
}

/* A few models keep accents while they lower the case, or the reverse. Shards and checkpoints record one switch. */
static void warn_of_other_rules(const char *path, const json_t *settings, Casing casing, const char *chinese_key)
{
    const Casing accents = casing_from_json(json_object_get(settings, "strip_accents"));
    if (accents != CASING_AUTO && casing != CASING_AUTO && accents != casing)
        log_warning("%s: strip_accents is not followed: accents are stripped exactly when text is lower-cased; to keep "
                    "this tokenizer's ids, give `pretrain prepare` its input_ids",
                    path);
    if (json_is_false(json_object_get(settings, chinese_key)))
        log_warning("%s: %s is not followed: each Chinese character is a word; to keep this tokenizer's ids, give "
                    "`pretrain prepare` its input_ids",
                    path, chinese_key);
}

static json_t *read_json(Source *source, Error *error)
{
    const Text text = source_peek(source, MAX_FILE_BYTES);
    if (!source_check(source, error))
        return NULL;
    json_error_t fault;
    /* transformers writes a model_max_length of 10^30 as an integer. */
    json_t *root = json_loadb(text.bytes, (size_t)text.length, JSON_DECODE_INT_AS_REAL, &fault);
    if (!root)
        error_write(error, ERROR_INPUT, "%s:%d: is not valid JSON: %s; copy the file again", source->name, fault.line,
                    fault.text);
    return root;
}

static bool read_tokenizer_json(Source *source, StringTable *entries, Casing *recorded, Error *error)
{
    json_t *root = read_json(source, error);
    if (!root)
        return false;
    const json_t *model = json_object_get(root, "model"), *added = json_object_get(root, "added_tokens");
    json_t *words = json_object_get(model, "vocab");
    /* Old files name no type. */
    const bool word_piece = json_is_object(words) && has_text(model, "continuing_subword_prefix", "##") &&
                            (has_text(model, "type", "WordPiece") || !json_object_get(model, "type"));
    const bool ok = word_piece ? read_json_entries(words, added, entries, error)
                               : error_set(error, ERROR_INPUT,
                                           "holds no WordPiece model with \"##\" pieces; give a BERT tokenizer's "
                                           "tokenizer.json or vocab.txt");
    if (!ok)
        error_prefix(error, "%s", source->name);
    else if (entries->count > (int64_t)json_object_size(words))
        log_warning("%s: added tokens keep their ids, but match only whole words of the text", source->name);
    *recorded = normalizer_casing(json_object_get(root, "normalizer"));
    warn_of_other_rules(source->name, json_object_get(root, "normalizer"), *recorded, "handle_chinese_chars");
    json_decref(root);
    return ok;
}

static bool read_entries(const char *path, StringTable *entries, Casing *recorded, Error *error)
{
    Source source;
    if (!source_open(&source, path, error))
        return false;
    source_decode_text(&source);
    const Text start = source_peek(&source, 256);
    int64_t at = 1;
    while (at < start.length && is_ascii_space(start.bytes[at]))
        at++;
    /* A vocabulary could begin with the entries { and ", but then no letter would follow. */
    const bool json = at + 1 < start.length && start.bytes[0] == '{' && start.bytes[at] == '"' &&
                      !is_ascii_space(start.bytes[at + 1]);
    const bool ok = json ? read_tokenizer_json(&source, entries, recorded, error) : read_lines(&source, entries, error);
    source_close(&source);
    return ok;
}

/* Hugging Face lets tokenizer_config.json overrule tokenizer.json. */
static bool read_recorded_casing(const char *folder, Casing *recorded, Error *error)
{
    char *path = memory_format("%s/tokenizer_config.json", folder);
    Source source;
    bool ok = !file_exists(path);
    if (!ok && source_open(&source, path, error)) {
        source_decode_text(&source);
        json_t *root = read_json(&source, error);
        const Casing casing = casing_from_json(json_object_get(root, "do_lower_case"));
        warn_of_other_rules(path, root, casing, "tokenize_chinese_chars");
        if (casing != CASING_AUTO)
            *recorded = casing;
        ok = root != NULL;
        json_decref(root);
        source_close(&source);
    }
    free(path);
    return ok;
}

/* tokenizer.json comes first, as in Hugging Face, because it also holds the casing and any added tokens. */
static bool read_folder(const char *folder, StringTable *entries, Casing *recorded, Error *error)
{
    char *json = memory_format("%s/tokenizer.json", folder), *lines = memory_format("%s/vocab.txt", folder);
    const char *path = file_exists(json) ? json : lines;
    const bool ok =
        file_exists(path)
            ? read_entries(path, entries, recorded, error) && read_recorded_casing(folder, recorded, error)
            : error_set(error, ERROR_INPUT,
                        "%s: holds neither vocab.txt nor tokenizer.json; copy the model's tokenizer there", folder);
    free(json);
    free(lines);
    return ok;
}

/* Uncased vocabularies hold a few stray capitals, and many in names such as [MASK] and <S>; cased ones hold the whole
 * alphabet, and usually thousands of words. CASING_AUTO means that too few entries have a case to tell. */
static Casing casing_of_entries(const StringTable *entries)
{
    int64_t upper = 0, lower = 0, alphabet = 0;
    for (int32_t id = 0; id < entries->count; id++) {
        const char *text = string_table_text(entries, id);
        int32_t first = 0;
        utf8proc_iterate((const uint8_t *)text, -1, &first);
        upper += first > 0 && utf8proc_tolower(first) != first;
        lower += first > 0 && utf8proc_toupper(first) != first;
        alphabet += first >= 'A' && first <= 'Z' && !text[1];
    }
    return alphabet >= LETTERS || upper * 100 > lower ? CASING_KEEP : lower >= LETTERS ? CASING_LOWER : CASING_AUTO;
}

static Vocab *load(const char *path, Casing casing, Error *error)
{
    StringTable entries = string_table_create();
    Casing recorded = CASING_AUTO;
    if (!(file_is_folder(path) ? read_folder : read_entries)(path, &entries, &recorded, error)) {
        string_table_destroy(&entries);
        return NULL;
    }
    const Casing shown = casing_of_entries(&entries);
    const char *setting = casing == CASING_AUTO ? "its recorded do_lower_case" : "lower_case";
    if (casing == CASING_AUTO)
        casing = recorded != CASING_AUTO ? recorded : shown;
    if (casing == CASING_LOWER && (shown == CASING_KEEP || recorded == CASING_KEEP))
        log_warning("%s: is a cased vocabulary, but %s is true, so its entries with capitals go unused", path, setting);
    if (casing == CASING_KEEP && (shown == CASING_LOWER || recorded == CASING_LOWER))
        log_warning("%s: is an uncased vocabulary, but %s is false, so words with capitals become [UNK]", path,
                    setting);
    Vocab *vocab = vocab_create(entries, casing != CASING_KEEP, error);
    if (!vocab)
        error_prefix(error, "%s", path);
    return vocab;
}

Vocab *vocab_load(const char *path, Casing casing, Error *error)
{
    Error uncached;
    char *cached = hub_cache_resolve(path, &uncached);
    Vocab *vocab = load(cached ? cached : path, casing, error);
    free(cached);
    return vocab;
}

bool vocab_save_entries(const Vocab *vocab, const char *path, Error *error)
{
    const StringTable *entries = vocab_entries(vocab);
    const int64_t size_bytes = entries->starts[entries->count];
    char *text = memory_allocate(size_bytes, 1);
    for (int64_t at = 0; at < size_bytes; at++)
        text[at] = (char)(entries->text[at] ? entries->text[at] : '\n');
    const bool ok = file_write(path, text, size_bytes, error);
    free(text);
    return ok;
}

bool vocab_save(const Vocab *vocab, const char *folder, int model_max_length, Error *error)
{
    char *entries_path = memory_format("%s/vocab.txt", folder);
    char *config_path = memory_format("%s/tokenizer_config.json", folder);
    char *config = memory_format("{\n  \"do_lower_case\": %s,\n  \"model_max_length\": %d,\n"
                                 "  \"tokenizer_class\": \"BertTokenizer\"\n}\n",
                                 vocab_lower_case(vocab) ? "true" : "false", model_max_length);
    const bool ok = vocab_save_entries(vocab, entries_path, error) &&
                    file_write(config_path, config, (int64_t)strlen(config), error);
    free(config);
    free(config_path);
    free(entries_path);
    return ok;
}
