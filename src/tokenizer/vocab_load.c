/* vocab_load.c: finds and reads a tokenizer's files, as Hugging Face and Google store them, and decides the casing. */
#include <inttypes.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "formats/hub_cache.h"
#include "formats/source.h"
#include "tokenizer/marks.h"
#include "tokenizer/vocab_json.h"
#include "tokenizer/wordpiece_trainer.h"
#include "util/file.h"
#include "util/folder.h"
#include "util/log.h"
#include "util/memory.h"

enum { MAX_FILE_BYTES = 128 << 20, LETTERS = 26, FEWEST_MARKED_ENTRIES = 4 };

/* An id is a line number, so an empty or repeated line keeps its place, as it does in Hugging Face. */
static bool read_lines(Source *source, StringTable *entries, Error *error)
{
    int64_t repeated_line = 0, blank_lines = 0;
    for (Text line; source_line(source, (int64_t)4 * VOCAB_MAX_ENTRY_BYTES, &line);) {
        const int64_t length = text_trim_end(line).length;
        if (length == 0) {
            blank_lines++;
            continue;
        }
        bool ok = true;
        for (; ok && blank_lines > 0; blank_lines--)
            ok = vocab_add_entry(entries, text_of(""), error);
        if (!repeated_line && string_table_find(entries, line.bytes, (int)length) >= 0)
            repeated_line = source->line;
        if (!ok || !vocab_add_entry(entries, (Text){line.bytes, length}, error))
            return source_blame(source, error);
    }
    if (repeated_line)
        log_warning("%s:%" PRId64 ": repeats an earlier entry; text gets the later id, as in Hugging Face",
                    source->name, repeated_line);
    return source_check(source, error);
}

static json_t *read_json(Source *source, Error *error)
{
    const Text text = source_peek(source, MAX_FILE_BYTES);
    if (!source_check(source, error))
        return NULL;
    json_error_t syntax;
    /* transformers writes a model_max_length of 10^30 as an integer. */
    json_t *root = json_loadb(text.bytes, (size_t)text.length, JSON_DECODE_INT_AS_REAL, &syntax);
    if (!root)
        error_write(error, ERROR_INPUT, "%s:%d: is not valid JSON: %s; copy the file again", source->name, syntax.line,
                    syntax.text);
    return root;
}

/* An unsupported tokenizer is accepted only from a folder, since its files must be copied from there. */
static const TokenizerType *choose_type(const json_t *root, bool from_folder)
{
    const TokenizerType *type = tokenizer_type_for_json(root);
    return !type && from_folder && unsupported_tokenizer.matches_json(root) ? &unsupported_tokenizer : type;
}

static bool read_tokenizer_json(Source *source, LoadedVocab *loaded, Error *error)
{
    json_t *root = read_json(source, error);
    if (!root)
        return false;
    loaded->type = choose_type(root, loaded->from_folder);
    const bool ok = loaded->type ? loaded->type->read_json(loaded, source->name, root, error)
                                 : error_set(error, ERROR_INPUT,
                                             "holds no WordPiece model with \"##\" pieces; give a BERT tokenizer's "
                                             "tokenizer.json or vocab.txt, or for token ids the model's folder");
    if (!ok)
        error_prefix(error, "%s", source->name);
    vocab_json_read_normalizer(loaded, source->name, root);
    json_decref(root);
    return ok;
}

static bool read_entries(const char *path, LoadedVocab *loaded, Error *error)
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
    const bool ok = json ? read_tokenizer_json(&source, loaded, error) : read_lines(&source, &loaded->entries, error);
    source_close(&source);
    return ok;
}

static bool read_optional_json(const char *folder, const char *name,
                               bool (*read)(LoadedVocab *loaded, const char *path, json_t *root, Error *error),
                               LoadedVocab *loaded, Error *error)
{
    char *path = memory_format("%s/%s", folder, name);
    Source source;
    bool ok = !file_exists(path);
    if (!ok && source_open(&source, path, error)) {
        source_decode_text(&source);
        json_t *root = read_json(&source, error);
        ok = root && read(loaded, path, root, error);
        json_decref(root);
        source_close(&source);
    }
    free(path);
    return ok;
}

/* Errors are ignored, since this file only fills gaps in tokenizer.json. */
static void read_vocab_txt(const char *folder, LoadedVocab *loaded)
{
    char *path = memory_format("%s/vocab.txt", folder);
    Source source;
    Error ignored;
    if (folder_holds(folder, "tokenizer.json") && file_exists(path) && source_open(&source, path, &ignored)) {
        source_decode_text(&source);
        read_lines(&source, &loaded->vocab_txt, &ignored);
        source_close(&source);
    }
    free(path);
}

/* tokenizer.json comes first, as in Hugging Face, because it also holds the casing and any added tokens. */
static bool read_folder(const char *folder, LoadedVocab *loaded, Error *error)
{
    read_vocab_txt(folder, loaded);
    char *path =
        memory_format("%s/%s", folder, folder_holds(folder, "tokenizer.json") ? "tokenizer.json" : "vocab.txt");
    const bool ok =
        file_exists(path)
            ? read_entries(path, loaded, error) &&
                  read_optional_json(folder, "added_tokens.json", vocab_json_read_added_tokens, loaded, error) &&
                  read_optional_json(folder, "tokenizer_config.json", vocab_json_read_config, loaded, error)
            : error_set(error, ERROR_INPUT,
                        "%s: holds neither vocab.txt nor tokenizer.json; copy the model's tokenizer there", folder);
    free(path);
    return ok;
}

static bool copy_files(Vocab *vocab, const char *folder, Error *error)
{
    bool ok = true;
    for (int i = 0; ok && i < VOCAB_TOKENIZER_FILES; i++) {
        Blob *file = &vocab->copied_files[i];
        char *path = memory_format("%s/%s", folder, vocab_tokenizer_files[i]);
        ok = !file_exists(path) || (file->bytes = file_read(path, MAX_FILE_BYTES, &file->size_bytes, error));
        free(path);
    }
    return ok;
}

/* Uncased text never reaches an entry with a mark. */
static bool has_many_marks(const StringTable *entries)
{
    int64_t marked = 0;
    for (int32_t id = 0; id < entries->count; id++)
        marked += marks_occur_in(text_of(string_table_text(entries, id)));
    return marked >= FEWEST_MARKED_ENTRIES && marked * 50 > entries->count;
}

/* Uncased vocabularies hold a few stray capitals, and many in names such as [MASK] and <S>; cased ones hold the whole
 * alphabet, and usually thousands of words. CASING_AUTO means that too few entries have a case to decide. */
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
    if (alphabet >= LETTERS || upper * 100 > lower)
        return CASING_KEEP;
    /* A small vocabulary that was trained on text without capitals has none either. A larger one with marks and no
     * capitals is for lower-cased text that keeps its accents. */
    if (entries->count < WORDPIECE_MIN_SIZE_FOR_ASCII && has_many_marks(entries))
        return CASING_KEEP;
    return lower >= LETTERS ? CASING_LOWER : CASING_AUTO;
}

static Casing resolve_casing(const char *path, Casing requested, const LoadedVocab *loaded)
{
    const Casing recorded = loaded->casing, inferred = casing_of_entries(&loaded->entries);
    const Casing casing = requested != CASING_AUTO ? requested : recorded != CASING_AUTO ? recorded : inferred;
    const char *setting = requested == CASING_AUTO ? "its recorded do_lower_case" : "lower_case";
    if (casing == CASING_LOWER && (inferred == CASING_KEEP || recorded == CASING_KEEP))
        log_warning_once("%s: is a cased vocabulary, but %s is true, so its entries with capitals go unused", path,
                         setting);
    if (casing == CASING_KEEP && (inferred == CASING_LOWER || recorded == CASING_LOWER))
        log_warning_once("%s: is an uncased vocabulary, but %s is false, so words with capitals become [UNK]", path,
                         setting);
    return casing;
}

static Vocab *load(const char *path, Casing requested, Error *error)
{
    LoadedVocab loaded = {.type = tokenizer_type_default(),
                          .entries = string_table_create(),
                          .vocab_txt = string_table_create(),
                          .from_folder = file_is_folder(path)};
    const bool ok = (loaded.from_folder ? read_folder : read_entries)(path, &loaded, error);
    string_table_destroy(&loaded.vocab_txt);
    if (!ok) {
        string_table_destroy(&loaded.entries);
        free(loaded.model.bytes);
        return NULL;
    }
    const Casing casing = resolve_casing(path, requested, &loaded);
    Vocab *vocab = vocab_create(loaded.type, loaded.entries, loaded.model, casing != CASING_KEEP, error);
    if (!vocab) {
        error_prefix(error, "%s", path);
        return NULL;
    }
    /* Files that record another casing would tokenize differently from us, unless we never tokenize. */
    const bool files_apply = !vocab->type->encode || loaded.casing == CASING_AUTO || loaded.casing == casing;
    if (loaded.copy_files && loaded.from_folder && files_apply && !copy_files(vocab, path, error)) {
        vocab_free(vocab);
        return NULL;
    }
    return vocab;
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
