/* vocab_file.c: vocabularies on disk, as Hugging Face and Google keep them, and how their casing is found. */
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "formats/hub_cache.h"
#include "formats/source.h"
#include "tokenizer/vocab_entries.h"
#include "util/file.h"
#include "util/folder.h"
#include "util/log.h"
#include "util/memory.h"

enum { MAX_FILE_BYTES = 128 << 20, MAX_ENTRY_BYTES = 1024, LETTERS = 26 };

/* What the files have shown so far. */
typedef struct {
    StringTable entries;
    StringTable listed; /* a vocab.txt beside tokenizer.json, which alone knows what a repeated line was */
    Casing casing;
    bool is_unusual;            /* it has added tokens, or rules that pretrain does not follow */
    bool in_folder, is_foreign; /* only a folder may hold a tokenizer that is not WordPiece */
} Found;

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

static bool read_json_entries(json_t *words, const json_t *added, Found *found, Error *error)
{
    StringTable *entries = &found->entries;
    int64_t count = (int64_t)(json_object_size(words) + json_array_size(added)) + found->listed.count;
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
    for (int32_t id = 0; id < min_i64(count, found->listed.count); id++)
        tokens[id] = tokens[id] ? tokens[id] : string_table_text(&found->listed, id);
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
static void note_other_rules(Found *found, const char *path, const json_t *settings, const char *chinese_key)
{
    const Casing casing = found->casing;
    const Casing accents = casing_from_json(json_object_get(settings, "strip_accents"));
    const bool other_accents = accents != CASING_AUTO && casing != CASING_AUTO && accents != casing;
    const bool other_chinese = json_is_false(json_object_get(settings, chinese_key));
    found->is_unusual |= other_accents || other_chinese;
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

static void note_added_tokens(Found *found, const char *path)
{
    found->is_unusual = true;
    log_warning_once(
        "%s: added tokens keep their ids, but match only whole words of the text; to keep this tokenizer's "
        "ids, give `pretrain prepare` its input_ids",
        path);
}

static bool has_new_token(const json_t *words, const json_t *added)
{
    bool found = false;
    for (size_t i = 0; i < json_array_size(added); i++)
        found |= !json_object_get(words, json_string_value(json_object_get(json_array_get(added, i), "content")));
    return found;
}

static bool read_tokenizer_json(Source *source, Found *found, Error *error)
{
    json_t *root = read_json(source, error);
    if (!root)
        return false;
    const json_t *model = json_object_get(root, "model"), *added = json_object_get(root, "added_tokens");
    json_t *words = json_object_get(model, "vocab");
    /* Old files name no type. */
    const bool word_piece = json_is_object(words) && has_text(model, "continuing_subword_prefix", "##") &&
                            (has_text(model, "type", "WordPiece") || !json_object_get(model, "type"));
    found->is_foreign = !word_piece && found->in_folder && json_is_object(words);
    found->is_unusual |= found->is_foreign;
    const bool ok = word_piece || found->is_foreign
                        ? read_json_entries(words, added, found, error)
                        : error_set(error, ERROR_INPUT,
                                    "holds no WordPiece model with \"##\" pieces; give a BERT tokenizer's "
                                    "tokenizer.json or vocab.txt, or for token ids the model's folder");
    if (!ok)
        error_prefix(error, "%s", source->name);
    else if (word_piece && has_new_token(words, added))
        note_added_tokens(found, source->name);
    found->casing = normalizer_casing(json_object_get(root, "normalizer"));
    note_other_rules(found, source->name, json_object_get(root, "normalizer"), "handle_chinese_chars");
    json_decref(root);
    return ok;
}

static bool read_entries(const char *path, Found *found, Error *error)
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
    const bool ok = json ? read_tokenizer_json(&source, found, error) : read_lines(&source, &found->entries, error);
    source_close(&source);
    return ok;
}

/* Hugging Face lets tokenizer_config.json overrule tokenizer.json. */
static bool take_settings(const char *path, json_t *root, Found *found, Error *error)
{
    (void)error;
    const Casing casing = casing_from_json(json_object_get(root, "do_lower_case"));
    found->casing = casing != CASING_AUTO ? casing : found->casing;
    note_other_rules(found, path, root, "tokenize_chinese_chars");
    return true;
}

/* Older versions of transformers keep them apart, as {"token": id}, with ids that follow those of vocab.txt. */
static bool take_added_tokens(const char *path, json_t *root, Found *found, Error *error)
{
    const int64_t known = found->entries.count, end = known + (int64_t)json_object_size(root);
    const char **tokens = memory_allocate(end, sizeof *tokens);
    bool ok = true;
    for (void *at = json_object_iter(root); ok && at; at = json_object_iter_next(root, at)) {
        const char *token = json_object_iter_key(at);
        ok = place_token(tokens, end, token, json_object_iter_value(at), error);
        found->is_unusual |= *token != '[';
    }
    for (int64_t id = known; ok && id < end && tokens[id]; id++)
        ok = add_entry(&found->entries, json_entry(tokens[id]).bytes, json_entry(tokens[id]).length, error);
    if (!ok)
        error_prefix(error, "%s", path);
    else if (found->entries.count > known)
        note_added_tokens(found, path);
    free(tokens);
    return ok;
}

/* The file need not exist. */
static bool read_beside(const char *folder, const char *name,
                        bool (*take)(const char *path, json_t *root, Found *found, Error *error), Found *found,
                        Error *error)
{
    char *path = memory_format("%s/%s", folder, name);
    Source source;
    bool ok = !file_exists(path);
    if (!ok && source_open(&source, path, error)) {
        source_decode_text(&source);
        json_t *root = read_json(&source, error);
        ok = root && take(path, root, found, error);
        json_decref(root);
        source_close(&source);
    }
    free(path);
    return ok;
}

/* A fault in it does not matter, since tokenizer.json counts. */
static void read_listed(const char *folder, Found *found)
{
    char *path = memory_format("%s/vocab.txt", folder);
    Source source;
    Error ignored;
    if (folder_holds(folder, "tokenizer.json") && file_exists(path) && source_open(&source, path, &ignored)) {
        source_decode_text(&source);
        read_lines(&source, &found->listed, &ignored);
        source_close(&source);
    }
    free(path);
}

/* tokenizer.json comes first, as in Hugging Face, because it also holds the casing and any added tokens. */
static bool read_folder(const char *folder, Found *found, Error *error)
{
    read_listed(folder, found);
    char *path =
        memory_format("%s/%s", folder, folder_holds(folder, "tokenizer.json") ? "tokenizer.json" : "vocab.txt");
    const bool ok =
        file_exists(path)
            ? read_entries(path, found, error) &&
                  read_beside(folder, "added_tokens.json", take_added_tokens, found, error) &&
                  read_beside(folder, "tokenizer_config.json", take_settings, found, error)
            : error_set(error, ERROR_INPUT,
                        "%s: holds neither vocab.txt nor tokenizer.json; copy the model's tokenizer there", folder);
    free(path);
    return ok;
}

static bool carry_files(const Vocab *vocab, const char *folder, Error *error)
{
    bool ok = true;
    for (int i = 0; ok && i < VOCAB_TOKENIZER_FILES; i++) {
        CarriedFile *file = &vocab_carried_files(vocab)[i];
        char *path = memory_format("%s/%s", folder, vocab_tokenizer_files[i]);
        ok = !file_exists(path) || (file->bytes = file_read(path, MAX_FILE_BYTES, &file->size_bytes, error));
        free(path);
    }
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
    Found found = {
        .entries = string_table_create(), .listed = string_table_create(), .in_folder = file_is_folder(path)};
    const bool ok = (found.in_folder ? read_folder : read_entries)(path, &found, error);
    string_table_destroy(&found.listed);
    if (!ok) {
        string_table_destroy(&found.entries);
        return NULL;
    }
    const Casing recorded = found.casing, shown = casing_of_entries(&found.entries);
    const char *setting = casing == CASING_AUTO ? "its recorded do_lower_case" : "lower_case";
    if (casing == CASING_AUTO)
        casing = recorded != CASING_AUTO ? recorded : shown;
    if (casing == CASING_LOWER && (shown == CASING_KEEP || recorded == CASING_KEEP))
        log_warning_once("%s: is a cased vocabulary, but %s is true, so its entries with capitals go unused", path,
                         setting);
    if (casing == CASING_KEEP && (shown == CASING_LOWER || recorded == CASING_LOWER))
        log_warning_once("%s: is an uncased vocabulary, but %s is false, so words with capitals become [UNK]", path,
                         setting);
    Vocab *vocab = vocab_create(found.entries, casing != CASING_KEEP, error);
    if (!vocab)
        error_prefix(error, "%s", path);
    if (vocab && found.is_foreign)
        vocab_set_foreign(vocab);
    const bool carries =
        found.is_unusual && found.in_folder && (found.is_foreign || recorded == CASING_AUTO || recorded == casing);
    if (!vocab || !carries || carry_files(vocab, path, error))
        return vocab;
    vocab_free(vocab);
    return NULL;
}

Vocab *vocab_load(const char *path, Casing casing, Error *error)
{
    char *cached = hub_cache_resolve(path, error);
    /* A name with a dot is more likely a file's than a model's. */
    if (!cached && !file_exists(path) && !strchr(path, '.') && strcmp(path, "-") != 0)
        return NULL;
    Vocab *vocab = load(cached ? cached : path, casing, error);
    free(cached);
    return vocab;
}
