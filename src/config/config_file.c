/* config_file.c: reading a config as people save it: `key = value` lines or JSON, from a file or a preset. */
#include <iconv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config/config_json.h"
#include "config/keys.h"
#include "config/preset.h"
#include "util/file.h"
#include "util/memory.h"

enum { CONFIG_LIMIT_BYTES = 1 << 20 };

/* The length in bytes of the whitespace character at `text`, or 0. Includes the invisible characters that pasting and
 * concatenating files leave behind. */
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

/* Between quotes, two of the same kind stand for one. */
static char *unquote(char *text, Error *error)
{
    const char quote = *text;
    char *from = text + 1, *to = text;
    for (; *from && (*from != quote || from[1] == quote); from += 1 + (*from == quote))
        *to++ = *from;
    if (!*from || !strchr("#", *skip_blanks(from + 1))) {
        error_write(error, ERROR_INPUT, "the quotes do not enclose the value; close them at its end");
        return NULL;
    }
    *to = '\0';
    return text;
}

/* Strips quotes and a trailing comment. In a path, `#` starts a comment only after a blank. */
static char *bare_value(char *text, const Key *key, Error *error)
{
    text = skip_blanks(text);
    if (*text == '"' || *text == '\'')
        return unquote(text, error);
    for (char *hash = strchr(text, '#'); hash; hash = strchr(hash + 1, '#')) {
        if (!value_is_text(&key->spec) || hash == text || blank_length(hash - 1)) {
            *hash = '\0';
            break;
        }
    }
    return trim(text);
}

static bool unknown_key(const char *name, Error *error)
{
    const char *meant = key_find_equivalent(name) ? key_find_equivalent(name)->name : key_nearest(name).best;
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
    ok = ok && (first == '{' ? config_parse_json(config, name, start, false, error)
                             : parse_lines(config, name, start, error));
    free(copy);
    return ok;
}

static bool load_preset(Config *config, const char *path, Error *error)
{
    Suggestion suggestion = {.typed = path};
    char with_extension[VALUE_TEXT_BYTES + 8], names[512] = "";
    snprintf(with_extension, sizeof with_extension, "%s.cfg", path);
    for (int i = 0; preset_at(i).name; i++) {
        const EmbeddedFile preset = preset_at(i);
        const char *name = preset.name;
        if (suggest_same_name(name, path) || suggest_same_name(name, with_extension)) {
            snprintf(config->file, sizeof config->file, "%s", name);
            return config_parse(config, name, preset.text, preset.size_bytes, error);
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
    const bool ok = text && (copy ? config_parse_json(config, path, skip_blanks(copy), true, error)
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
