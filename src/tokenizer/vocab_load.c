/* vocab_load.c: finds and reads a tokenizer's files, as Hugging Face and Google store them. A vocab.txt, and a
 * vocab.json with merges.txt, get the rules that their classes in transformers have. */
#include <inttypes.h>
#include <libgen.h>
#include <stdlib.h>

#include "formats/hub_cache.h"
#include "formats/source.h"
#include "tokenizer/bert_tokenizer.h"
#include "tokenizer/casing.h"
#include "tokenizer/json_fields.h"
#include "tokenizer/special_tokens.h"
#include "tokenizer/tokenizer_config.h"
#include "tokenizer/vocab_json.h"
#include "util/file.h"
#include "util/folder.h"
#include "util/log.h"
#include "util/memory.h"

enum { MAX_LINE_BYTES = 4 * VOCAB_MAX_ENTRY_BYTES };

typedef struct {
    Vocab *vocab;
    bool quiet;
    Vocab *lines;                          /* a vocab.txt beside tokenizer.json */
    json_t *special_tokens, *model_config; /* special_tokens_map.json and config.json */
} Loader;

static bool open_text(Source *source, const char *path, Error *error)
{
    if (!source_open(source, path, error))
        return false;
    source_decode_text(source);
    return true;
}

/* An id is a line number, so an empty or repeated line keeps its place, as it does in Hugging Face. */
static bool read_lines(Source *source, Vocab *vocab, bool quiet, Error *error)
{
    int64_t repeated_line = 0, blank_lines = 0;
    for (Text line; source_line(source, MAX_LINE_BYTES, &line);) {
        const int64_t length = text_trim_end(line).length;
        if (length == 0) {
            blank_lines++;
            continue;
        }
        bool ok = true;
        for (; ok && blank_lines > 0; blank_lines--)
            ok = vocab_add_entry(vocab, text_of(""), error);
        if (!repeated_line && string_table_find(&vocab->entries, line.bytes, (int)length) >= 0)
            repeated_line = source->line;
        if (!ok || !vocab_add_entry(vocab, (Text){line.bytes, length}, error))
            return source_blame(source, error);
    }
    if (repeated_line && !quiet)
        log_warning("%s:%" PRId64 ": repeats an earlier entry; text gets the later id, as in Hugging Face",
                    source->name, repeated_line);
    vocab->type = &wordpiece_tokenizer;
    vocab->rules = bert_tokenizer_rules();
    vocab->type->read_json(vocab, json_object_get(vocab->rules, "model"));
    return source_check(source, error);
}

/* Returns an object. */
static json_t *read_json(Source *source, Error *error)
{
    const Text text = source_peek(source, TOKENIZER_MAX_FILE_BYTES + 1);
    if (!source_check(source, error))
        return NULL;
    if (text.length > TOKENIZER_MAX_FILE_BYTES) {
        error_write(error, ERROR_INPUT, "%s: is larger than the limit of %d MiB; check that it is a tokenizer's file",
                    source->name, TOKENIZER_MAX_FILE_BYTES >> 20);
        return NULL;
    }
    json_error_t syntax;
    json_t *root = json_loadb(text.bytes, (size_t)text.length, JSON_DECODE_INT_AS_REAL, &syntax);
    if (json_is_object(root))
        return root;
    error_write(error, ERROR_INPUT, "%s:%d: is not valid JSON: %s; copy the file again", source->name,
                root ? 1 : syntax.line, root ? "an object is expected" : syntax.text);
    json_decref(root);
    return NULL;
}

/* Leaves `root` as it is if the file does not exist. */
static bool read_optional_json(const char *folder, const char *name, json_t **root, Error *error)
{
    char *path = memory_format("%s/%s", folder, name);
    Source source;
    bool ok = !file_exists(path);
    if (!ok && open_text(&source, path, error)) {
        json_decref(*root);
        ok = (*root = read_json(&source, error)) != NULL;
        source_close(&source);
    }
    free(path);
    return ok;
}

/* A merge is a line. Only the first line can be a comment, since # is a token like any other. */
static bool read_merges(Vocab *vocab, const char *path, json_t *model, Error *error)
{
    Source source;
    if (!open_text(&source, path, error))
        return false;
    const Text all = source_peek(&source, TOKENIZER_MAX_FILE_BYTES);
    tokenizer_files_add(&vocab->files, "merges.txt", all);
    json_t *merges = json_array();
    bool ok = true;
    for (Text line; ok && source_line(&source, MAX_LINE_BYTES, &line);) {
        line = text_trim(line);
        if (line.length == 0 || (source.line == 1 && text_starts_with(line, "#version", strlen("#version"))))
            continue;
        ok = memchr(line.bytes, ' ', (size_t)line.length) && json_array_size(merges) < VOCAB_MAX_SIZE &&
             json_array_append_new(merges, json_stringn(line.bytes, (size_t)line.length)) == 0;
    }
    if (!ok) {
        error_write(error, ERROR_INPUT, "is not two tokens in UTF-8 with a space between them; copy the file again");
        source_blame(&source, error);
    }
    ok = ok && source_check(&source, error) &&
         (source.line > 0 || error_set(error, ERROR_INPUT, "%s: is empty; copy the file again", path));
    json_object_set_new(model, "merges", merges);
    source_close(&source);
    return ok;
}

/* Returns the tokenizer.json that a vocab.json and the merges.txt beside it amount to. */
static json_t *with_merges(Vocab *vocab, json_t *ids, const char *path, Error *error)
{
    char *copy = memory_format("%s", path), *merges_path = memory_format("%s/merges.txt", dirname(copy));
    json_t *root = vocab_json_byte_level_rules(), *model = json_object_get(root, "model");
    json_object_set(model, "vocab", ids);
    const bool ok = !file_exists(merges_path) || read_merges(vocab, merges_path, model, error);
    free(merges_path);
    free(copy);
    if (!ok)
        json_decref(root);
    return ok ? root : NULL;
}

static bool read_json_vocab(Loader *loader, Source *source, Error *error)
{
    Vocab *vocab = loader->vocab;
    json_t *root = read_json(source, error);
    if (!root)
        return false;
    const bool is_ids = json_is_number(json_object_iter_value(json_object_iter(root))) &&
                        !json_is_object(json_object_get(root, "model"));
    tokenizer_files_add(&vocab->files, is_ids ? "vocab.json" : "tokenizer.json", source_peek(source, 0));
    json_t *tokenizer = is_ids ? with_merges(vocab, root, source->name, error) : json_incref(root);
    const bool ok = tokenizer && vocab_json_read(vocab, tokenizer, loader->lines, error);
    if (tokenizer && !ok)
        error_prefix(error, "%s", source->name);
    json_decref(tokenizer);
    json_decref(root);
    return ok;
}

/* A vocabulary could begin with the entries { and ", but then no letter would follow. */
static bool starts_json(Text start)
{
    start = text_trim(start);
    if (start.length == 0 || start.bytes[0] != '{')
        return false;
    start = text_trim(text_from(start, 1));
    return start.length > 1 && start.bytes[0] == '"' && start.bytes[1] != '\n' && start.bytes[1] != '\r';
}

static bool read_file(Loader *loader, const char *path, Error *error)
{
    Source source;
    if (!open_text(&source, path, error))
        return false;
    const char *extension = strrchr(path, '.');
    const bool is_json = (extension && strcmp(extension, ".json") == 0 && loader->vocab->files.count > 0) ||
                         starts_json(source_peek(&source, 256));
    const bool ok =
        is_json ? read_json_vocab(loader, &source, error) : read_lines(&source, loader->vocab, loader->quiet, error);
    source_close(&source);
    return ok;
}

/* Errors are ignored, since this file only fills gaps in tokenizer.json. */
static void read_lines_beside_json(Loader *loader, const char *folder)
{
    char *path = memory_format("%s/vocab.txt", folder);
    Source source;
    Error ignored;
    if (folder_holds(folder, "tokenizer.json") && file_exists(path) && open_text(&source, path, &ignored)) {
        loader->lines = vocab_create();
        read_lines(&source, loader->lines, loader->quiet, &ignored);
        source_close(&source);
    }
    free(path);
}

/* tokenizer.json comes first, as in Hugging Face, because it also holds the rules and any added tokens. */
static bool read_main_file(Loader *loader, const char *folder, Error *error)
{
    static const char *const names[] = {"tokenizer.json", "vocab.txt", "vocab.json"};
    for (int i = 0; i < COUNT_OF(names); i++) {
        if (!folder_holds(folder, names[i]))
            continue;
        char *path = memory_format("%s/%s", folder, names[i]);
        const bool ok = read_file(loader, path, error);
        free(path);
        return ok;
    }
    return error_set(error, ERROR_INPUT,
                     "%s: holds neither vocab.txt nor tokenizer.json nor vocab.json; copy the model's tokenizer there. "
                     "From a SentencePiece model, transformers makes tokenizer.json with save_pretrained",
                     folder);
}

static bool read_added_ids(Vocab *vocab, const char *folder, Error *error)
{
    json_t *ids = NULL;
    if (!read_optional_json(folder, "added_tokens.json", &ids, error))
        return false;
    const bool ok = vocab_json_read_added_ids(vocab, ids, error);
    if (!ok)
        error_prefix(error, "%s/added_tokens.json", folder);
    json_decref(ids);
    return ok;
}

static bool read_folder(Loader *loader, const char *folder, Error *error)
{
    Vocab *vocab = loader->vocab;
    read_lines_beside_json(loader, folder);
    /* Whoever needs the model reports a config.json that cannot be read. */
    read_optional_json(folder, "config.json", &loader->model_config, &(Error){0});
    if (!tokenizer_files_read_folder(&vocab->files, folder, error) || !read_main_file(loader, folder, error) ||
        !read_added_ids(vocab, folder, error) ||
        !read_optional_json(folder, "tokenizer_config.json", &vocab->config, error) ||
        !read_optional_json(folder, "special_tokens_map.json", &loader->special_tokens, error))
        return false;
    fields_restore_integers(vocab->config);
    return true;
}

/* A file is read alone, so a class that its folder declares would be passed over in silence. */
static void warn_of_class_beside(const char *path)
{
    char *copy = memory_format("%s", path);
    const char *folder = dirname(copy);
    json_t *config = NULL;
    if (strcmp(file_name(path), "vocab.txt") == 0)
        read_optional_json(folder, "tokenizer_config.json", &config, &(Error){0});
    const char *name = json_string_value(json_object_get(config, "tokenizer_class"));
    if (name && strcmp(name, BERT_TOKENIZER_CLASS) != 0 && strcmp(name, BERT_TOKENIZER_CLASS "Fast") != 0)
        log_warning_once(
            "%s: is used with BERT's rules, but the tokenizer_config.json beside it names %.80s; to follow "
            "that, give the folder %s",
            path, name, folder);
    json_decref(config);
    free(copy);
}

static bool settle(Loader *loader, Casing casing, Error *error)
{
    Vocab *vocab = loader->vocab;
    if (!tokenizer_config_apply(vocab, loader->model_config, error) ||
        !special_tokens_find(vocab, loader->special_tokens, error) ||
        !casing_decide(vocab, casing, loader->quiet, error)) {
        error_prefix(error, "%s", vocab->path);
        return false;
    }
    vocab_finish(vocab);
    if (!loader->quiet)
        tokenizer_config_warn(vocab);
    return true;
}

static Vocab *load(const char *name, Casing casing, bool quiet, Error *error)
{
    char *cached = hub_cache_resolve(name, error);
    /* A name with a dot is more likely a file's than a model's. */
    if (!cached && !file_exists(name) && !strchr(name, '.') && strcmp(name, "-") != 0)
        return NULL;
    const char *path = cached ? cached : name;
    Loader loader = {.vocab = vocab_create(), .quiet = quiet};
    loader.vocab->path = memory_format("%s", name);
    const bool ok =
        (file_is_folder(path) ? read_folder : read_file)(&loader, path, error) && settle(&loader, casing, error);
    if (ok && !quiet && !file_is_folder(path))
        warn_of_class_beside(path);
    vocab_free(loader.lines);
    json_decref(loader.special_tokens);
    json_decref(loader.model_config);
    free(cached);
    if (!ok)
        vocab_free(loader.vocab);
    return ok ? loader.vocab : NULL;
}

Vocab *vocab_load(const char *path, Casing casing, Error *error)
{
    return load(path, casing, false, error);
}

Vocab *vocab_load_quietly(const char *path, Error *error)
{
    return load(path, CASING_AUTO, true, error);
}
