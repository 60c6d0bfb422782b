/* config_file.c: reading a config as people save it: `key = value` lines or JSON, from a file or a preset. */
#include <iconv.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config/keys.h"
#include "util/embedded.h"
#include "util/file.h"
#include "util/log.h"
#include "util/memory.h"

enum { CONFIG_LIMIT_BYTES = 1 << 20 };

static const char preset_folder[] = "configs/";

/* The bytes of the blank at `text`: a space, a tab, or what comes of pasting and joining files. */
static size_t blank_length(const char *text)
{
    static const char *const blanks[] = {" ", "\t", "\f", "\x1a", "\xc2\xa0", "\xef\xbb\xbf", "\xe2\x80\x8b"};
    for (int i = 0; i < COUNT_OF(blanks); i++)
        if (strncmp(text, blanks[i], strlen(blanks[i])) == 0)
            return strlen(blanks[i]);
    return 0;
}

static char *skip_blanks(char *text)
{
    while (blank_length(text))
        text += blank_length(text);
    return text;
}

static char *trim(char *text)
{
    char *start = skip_blanks(text), *end = start;
    for (char *at = start; *at; at = skip_blanks(at + 1))
        end = at + 1;
    *end = '\0';
    return start;
}

/* Takes off quotes and a comment. In a path, `#` starts a comment only after a blank. */
static char *bare_value(char *text, const Key *key, Error *error)
{
    text = skip_blanks(text);
    if (*text == '"' || *text == '\'') {
        char *close = strchr(text + 1, *text);
        if (!close || !strchr("#", *skip_blanks(close + 1))) {
            error_write(error, ERROR_INPUT, "the quotes do not enclose the value; close them at its end");
            return NULL;
        }
        *close = '\0';
        return text + 1;
    }
    for (char *hash = strchr(text, '#'); hash; hash = strchr(hash + 1, '#')) {
        if (key->spec.type != VALUE_PATH || hash == text || blank_length(hash - 1)) {
            *hash = '\0';
            break;
        }
    }
    return trim(text);
}

static Suggestion nearest_key(const char *name)
{
    Suggestion suggestion = {.typed = name};
    for (const Key *key = config_keys; key->name; key++)
        suggest_offer(&suggestion, key->name);
    return suggestion;
}

static bool unknown_key(const char *name, Error *error)
{
    const char *meant = key_find_foreign(name) ? key_find_foreign(name)->name : nearest_key(name).best;
    if (meant)
        return error_set(error, ERROR_INPUT, "unknown key \"%.80s\"; did you mean %s?", name, meant);
    return error_set(error, ERROR_INPUT, "unknown key \"%.80s\"; `pretrain --help` lists the keys", name);
}

/* `set_on_line` has an entry for each key. */
static bool parse_line(Config *config, char *line, int number, int *set_on_line, Error *error)
{
    line = trim(line);
    if (!*line || *line == '#')
        return true;
    char *equals = line + strcspn(line, "=#");
    if (*equals != '=')
        return error_set(error, ERROR_INPUT, "\"%.80s\" is not a setting; write `key = value`, or `#` before a comment",
                         line);
    *equals = '\0';
    const Key *key = key_find(trim(line));
    if (!key)
        return unknown_key(line, error);
    if (set_on_line[key - config_keys])
        return error_set(error, ERROR_INPUT, "%s is already set on line %d; remove one of the two", key->name,
                         set_on_line[key - config_keys]);
    set_on_line[key - config_keys] = number;
    const char *value = bare_value(equals + 1, key, error);
    if (value && key_set(key, config, value, SOURCE_FILE, error))
        return true;
    error_prefix(error, "%s", key->name);
    return false;
}

static bool parse_lines(Config *config, const char *name, char *text, Error *error)
{
    int set_on_line[CONFIG_MAX_KEYS] = {0};
    for (int number = 1; *text; number++) {
        char *line = text, *end = text + strcspn(text, "\r\n");
        text = end + strspn(end, "\r");
        text = *text == '\n' ? text + 1 : end + (*end != '\0');
        *end = '\0';
        if (!parse_line(config, line, number, set_on_line, error)) {
            error_prefix(error, "%s:%d", name, number);
            return false;
        }
    }
    return true;
}

/* Hugging Face's files hold many keys that mean nothing here. These few would make it another model. */
static bool check_foreign_json(const char *name, const char *text, Error *error)
{
    static const char *const required[][2] = {{"position_embedding_type", "absolute"},
                                              {"is_decoder", "false"},
                                              {"add_cross_attention", "false"},
                                              {"tie_word_embeddings", "true"}};
    for (int i = 0; i < COUNT_OF(required); i++)
        if (strcmp(name, required[i][0]) == 0 && strcmp(text, required[i][1]) != 0)
            return error_set(error, ERROR_INPUT, "\"%.80s\" is not supported; it must be %s", text, required[i][1]);
    const Suggestion suggestion = nearest_key(name);
    if (suggestion.best && suggestion.distance <= 2)
        log_warning("the key \"%s\" is ignored; did you mean %s?", name, suggestion.best);
    return true;
}

static bool parse_json_member(Config *config, const char *name, const json_t *value, bool model_only, Error *error)
{
    const Key *key = key_find(name);
    if (json_is_null(value) || (key && model_only && !key_is_in_model(key)))
        return true;
    char *dumped = json_dumps(value, JSON_ENCODE_ANY);
    const char *text = json_is_string(value) ? json_string_value(value) : dumped ? dumped : "";
    const bool ok = key ? key_set(key, config, text, SOURCE_FILE, error) : check_foreign_json(name, text, error);
    free(dumped);
    return ok;
}

static bool parse_json(Config *config, const char *name, const char *text, bool model_only, Error *error)
{
    json_error_t fault;
    json_t *root = json_loads(text, JSON_REJECT_DUPLICATES, &fault);
    if (!root)
        return error_set(error, ERROR_INPUT, "%s:%d: is not valid JSON: %s; mend that line", name, fault.line,
                         fault.text);
    bool ok = true;
    for (void *at = json_object_iter(root); at && ok; at = json_object_iter_next(root, at)) {
        ok = parse_json_member(config, json_object_iter_key(at), json_object_iter_value(at), model_only, error);
        if (!ok)
            error_prefix(error, "%s: %s", name, json_object_iter_key(at));
    }
    json_decref(root);
    return ok;
}

/* A copy in UTF-8, or NULL if it is not text. Windows tools save UTF-16, with a byte order mark. */
static char *decode(const char *text, int64_t size_bytes)
{
    size_t unread = (size_t)size_bytes, room = 2 * unread;
    char *copy = memory_allocate((int64_t)room + 1, 1), *from = (char *)text, *to = copy;
    if (strncmp(text, "\xff\xfe", 2) == 0 || strncmp(text, "\xfe\xff", 2) == 0) {
        iconv_t converter = iconv_open("UTF-8", "UTF-16");
        if ((intptr_t)converter != -1) {
            iconv(converter, &from, &unread, &to, &room);
            iconv_close(converter);
        }
    } else {
        to = mempcpy(copy, text, unread);
        unread = 0;
    }
    if (!unread && copy + strlen(copy) == to)
        return copy;
    free(copy);
    return NULL;
}

bool config_parse(Config *config, const char *name, const char *text, int64_t size_bytes, Error *error)
{
    char *copy = decode(text, size_bytes);
    if (!copy)
        return error_set(error, ERROR_INPUT, "%s: is not text; a config is `key = value` lines or JSON, in UTF-8",
                         name);
    char *start = skip_blanks(copy);
    const char first = start[strspn(start, " \t\r\n")];
    bool ok = first || error_set(error, ERROR_INPUT, "%s: is empty; write `key = value` lines in it", name);
    ok = ok && (first == '{' ? parse_json(config, name, start, false, error) : parse_lines(config, name, start, error));
    free(copy);
    return ok;
}

static bool load_preset(Config *config, const char *path, Error *error)
{
    Suggestion suggestion = {.typed = path};
    char with_extension[VALUE_TEXT_BYTES + 8], names[512] = "";
    snprintf(with_extension, sizeof with_extension, "%s.cfg", path);
    for (const EmbeddedFile *file = embedded_files; file->name; file++) {
        if (strncmp(file->name, preset_folder, strlen(preset_folder)) != 0)
            continue;
        const char *name = file->name + strlen(preset_folder);
        if (suggest_same_name(name, path) || suggest_same_name(name, with_extension)) {
            snprintf(config->file, sizeof config->file, "%s", name);
            return config_parse(config, name, file->text, file->size_bytes, error);
        }
        suggest_offer(&suggestion, name);
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s", *names ? ", " : "", name);
    }
    if (suggestion.best)
        return error_set(error, ERROR_INPUT, "%s: no such file or preset; did you mean %s?", path, suggestion.best);
    return error_set(error, ERROR_INPUT, "%s: no such file or preset; check the path, or choose from %s", path, names);
}

bool config_load_model(Config *config, const char *path, Error *error)
{
    int64_t size_bytes = 0;
    char *text = file_read(path, CONFIG_LIMIT_BYTES, &size_bytes, error),
         *copy = text ? decode(text, size_bytes) : NULL;
    const bool ok = text && (copy ? parse_json(config, path, skip_blanks(copy), true, error)
                                  : error_set(error, ERROR_INPUT, "%s: is not text; copy the model again", path));
    snprintf(config->file, sizeof config->file, "%s", path);
    free(copy);
    free(text);
    return ok;
}

bool config_load(Config *config, const char *path, Error *error)
{
    if (!file_exists(path) || (file_is_folder(path) && !strchr(path, '/')))
        return load_preset(config, path, error);
    int64_t size_bytes = 0;
    char *text = file_read(path, CONFIG_LIMIT_BYTES, &size_bytes, error);
    const bool ok = text && config_parse(config, path, text, size_bytes, error);
    snprintf(config->file, sizeof config->file, "%s", path);
    free(text);
    return ok;
}
