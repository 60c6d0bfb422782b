/* read_json_lines.c: a document a line, as a string, a list of strings or a list of ids, alone or in a field. */
#include <stdio.h>
#include <stdlib.h>

#include "data/input/json_record.h"
#include "data/input/reader_internal.h"
#include "util/memory.h"

typedef struct {
    Reader *reader;
    const char *field; /* NULL until the first object has decided it */
    char *text;        /* room for any string of the current line */
    int64_t text_capacity;
    bool announced;
} Lines;

static bool missing_field(Text object, const char *field, Error *error)
{
    char names[256] = "";
    size_t length = 0;
    for (Text key, value; length < sizeof names && json_record_next(&object, &key, &value);)
        length += (size_t)snprintf(names + length, sizeof names - length, "%s%.*s", length ? ", " : "",
                                   (int)min_i64(key.length, 40), key.bytes);
    return error_set(error, ERROR_INPUT, "has no field \"%s\" (it has %s; `prepare --field` chooses one)", field,
                     length ? names : "none");
}

static bool find_value(Lines *lines, Text record, Text *value, Error *error)
{
    *value = record;
    if (record.bytes[0] != '{')
        return true;
    if (!lines->field && json_record_find(record, text_of("text"), value))
        lines->field = "text";
    if (!lines->field && json_record_find(record, text_of("input_ids"), value))
        lines->field = "input_ids";
    return (lines->field && json_record_find(record, text_of(lines->field), value)) ||
           missing_field(record, lines->field ? lines->field : "text", error);
}

static bool is_id_list(Text value)
{
    Text first;
    return value.bytes[0] == '[' && json_record_next(&value, NULL, &first) && strchr("-0123456789", first.bytes[0]);
}

/* Checks the whole value first, so that no part of a skipped record is written. */
static bool check_value(const Reader *reader, Text value, Error *error)
{
    bool valid = strchr("\"[n", value.bytes[0]);
    const bool ids = is_id_list(value);
    for (Text rest = value, item; valid && value.bytes[0] == '[' && json_record_next(&rest, NULL, &item);) {
        int64_t id = 0;
        valid = ids ? json_record_integer(item, &id) : item.bytes[0] == '"';
        if (valid && ids && reader->sink->vocab && !reader_check_id(reader, id, error))
            return false;
    }
    return valid ||
           error_set(error, ERROR_INPUT, "holds %.*s where a string, a list of strings or a list of ids should be",
                     (int)min_i64(value.length, 40), value.bytes);
}

static bool put_ids(Reader *reader, Text list, Error *error)
{
    if (!reader_allow_ids(reader, error))
        return false;
    reader_begin_document(reader);
    int64_t id = 0;
    for (Text item; json_record_next(&list, NULL, &item) && json_record_integer(item, &id);)
        if (!reader_put_id(reader, (int32_t)id, error))
            return false;
    reader->counts->empty_documents += reader->pending == BOUNDARY_DOCUMENT && !reader->options->has_separator;
    return reader_flush_ids(reader, error);
}

static bool put_string(Lines *lines, Text string, Boundary boundary, Error *error)
{
    if (string.length > lines->text_capacity) {
        lines->text_capacity = string.length;
        lines->text = memory_resize(lines->text, string.length, 1);
    }
    return reader_put_text(lines->reader, (Passage){json_record_string(string, lines->text), boundary, false}, error);
}

static bool put_value(Lines *lines, Text value, Error *error)
{
    if (!lines->announced) {
        char detail[128];
        snprintf(detail, sizeof detail, "%s%s%s%s", is_id_list(value) ? "token ids" : "text",
                 lines->field ? " in field \"" : "", lines->field ? lines->field : "", lines->field ? "\"" : "");
        reader_announce(lines->reader, detail);
        lines->announced = true;
    }
    if (is_id_list(value))
        return put_ids(lines->reader, value, error);
    if (value.bytes[0] == '"')
        return put_string(lines, value, BOUNDARY_DOCUMENT, error);
    bool ok = reader_put_text(lines->reader, (Passage){text_of(""), BOUNDARY_DOCUMENT, false}, error);
    for (Text rest = value, item; ok && value.bytes[0] == '[' && json_record_next(&rest, NULL, &item);)
        ok = put_string(lines, item, BOUNDARY_SENTENCE, error);
    return ok;
}

static bool read_line(Lines *lines, Text line, Error *error)
{
    Reader *reader = lines->reader;
    if (reader->source.inside_line) {
        error_write(error, ERROR_INPUT, "the record is longer than the limit of %d MiB", READER_MAX_RECORD_BYTES >> 20);
        const bool skip = reader_skip_line(reader, error);
        while (skip && reader->source.inside_line && source_line(&reader->source, READER_MAX_PASSAGE_BYTES, &line))
            continue;
        return skip;
    }
    /* Joining files leaves their byte order marks at the starts of lines. */
    const Text record = text_trim(text_starts_with(line, "\xEF\xBB\xBF", 3) ? text_from(line, 3) : line);
    Text value;
    if (record.length == 0)
        return true;
    if (json_record_check(line.bytes[0] & 0x80 ? record : line, error) && find_value(lines, record, &value, error) &&
        check_value(reader, value, error))
        return put_value(lines, value, error);
    return reader_skip_line(reader, error);
}

/* A list of objects, or an object spread over lines, would only fail as "bad record", which does not say how to fix it.
 */
static bool refuse_whole_json(Source *source, Error *error)
{
    const Text start = text_trim(source_peek(source, 256));
    const bool list = text_starts_with(start, "[", 1);
    if (!list && !text_starts_with(start, "{", 1))
        return true;
    const Text rest = text_trim(text_from(start, 1));
    const bool spread = memchr(start.bytes, source->line_end, (size_t)(rest.bytes - start.bytes));
    return !(spread || (list && text_starts_with(rest, "{", 1))) ||
           error_set(error, ERROR_INPUT,
                     "%s: is JSON, but not a record a line; pipe it in:\n  jq -c '%s' '%s' | pretrain prepare - "
                     "--vocab VOCAB --out DIR",
                     source->name, list ? ".[]" : ".", source->name);
}

static bool read_json_lines(Reader *reader, Error *error)
{
    Lines lines = {.reader = reader, .field = reader->options->field};
    bool ok = refuse_whole_json(&reader->source, error);
    for (Text line; ok && source_line(&reader->source, READER_MAX_RECORD_BYTES, &line);)
        ok = read_line(&lines, line, error);
    free(lines.text);
    return ok;
}

static bool looks_like_json(const Reader *reader, Text sample)
{
    sample = text_trim(sample);
    if (text_starts_with(sample, "[", 1) && text_starts_with(text_trim(text_from(sample, 1)), "{", 1))
        return true;
    if (text_starts_with(sample, "{", 1))
        return text_starts_with(text_trim(text_from(sample, 1)), "\"", 1);
    if (!text_starts_with(sample, "[", 1))
        return false;
    /* What `tokenize` writes. A text may well begin with "[1]", but not with a line such as "[1, 2]". */
    const Text line = text_take_line(&sample, reader->source.line_end);
    Error ignored;
    return memchr(line.bytes, ',', (size_t)line.length) && json_record_check(line, &ignored);
}

const Format jsonl_format = {
    .name = "jsonl",
    .description = "JSON Lines, a document a record",
    .extensions = {".jsonl", ".ndjson", ".json"},
    .looks_like = looks_like_json,
    .read = read_json_lines,
};
