/* read_json_lines.c: a document a line, as a string, a list of strings or a list of ids, alone or in a field. */
#include <stdio.h>
#include <stdlib.h>

#include "data/input/json_record.h"
#include "data/input/reader_internal.h"
#include "util/memory.h"

typedef struct {
    Reading *reading;
    const char *field; /* NULL until the first object has settled it */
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

/* Looks at the whole value first, so that a record that is skipped leaves nothing behind. */
static bool check_value(const Reading *reading, Text value, Error *error)
{
    bool valid = strchr("\"[n", value.bytes[0]);
    const bool ids = is_id_list(value);
    for (Text rest = value, item; valid && value.bytes[0] == '[' && json_record_next(&rest, NULL, &item);) {
        int64_t id = 0;
        valid = ids ? json_record_integer(item, &id) : item.bytes[0] == '"';
        if (valid && ids && reading->sink->vocab && !reading_check_id(reading, id, error))
            return false;
    }
    return valid ||
           error_set(error, ERROR_INPUT, "holds %.*s where a string, a list of strings or a list of ids should be",
                     (int)min_i64(value.length, 40), value.bytes);
}

static bool put_ids(Reading *reading, Text list, Error *error)
{
    if (!reading_allow_ids(reading, error))
        return false;
    reading_begin_document(reading);
    int64_t id = 0;
    for (Text item; json_record_next(&list, NULL, &item) && json_record_integer(item, &id);)
        if (!reading_put_id(reading, (int32_t)id, error))
            return false;
    reading->counts->empty_documents += reading->pending == BOUNDARY_DOCUMENT && !reading->options->has_separator;
    return reading_flush_ids(reading, error);
}

static bool put_string(Lines *lines, Text string, Boundary boundary, Error *error)
{
    if (string.length > lines->text_capacity) {
        lines->text_capacity = string.length;
        lines->text = memory_resize(lines->text, string.length, 1);
    }
    return reading_put_text(lines->reading, (Passage){json_record_string(string, lines->text), boundary, false}, error);
}

static bool put_value(Lines *lines, Text value, Error *error)
{
    if (!lines->announced) {
        char detail[128];
        snprintf(detail, sizeof detail, "%s%s%s%s", is_id_list(value) ? "token ids" : "text",
                 lines->field ? " in field \"" : "", lines->field ? lines->field : "", lines->field ? "\"" : "");
        reading_announce(lines->reading, detail);
        lines->announced = true;
    }
    if (is_id_list(value))
        return put_ids(lines->reading, value, error);
    if (value.bytes[0] == '"')
        return put_string(lines, value, BOUNDARY_DOCUMENT, error);
    bool ok = reading_put_text(lines->reading, (Passage){text_of(""), BOUNDARY_DOCUMENT, false}, error);
    for (Text rest = value, item; ok && value.bytes[0] == '[' && json_record_next(&rest, NULL, &item);)
        ok = put_string(lines, item, BOUNDARY_SENTENCE, error);
    return ok;
}

static bool read_line(Lines *lines, Text line, Error *error)
{
    Reading *reading = lines->reading;
    if (reading->source.inside_line) {
        error_write(error, ERROR_INPUT, "the record is longer than the limit of %d MiB", READER_MAX_RECORD_BYTES >> 20);
        const bool skip = reading_skip_line(reading, error);
        while (skip && reading->source.inside_line && source_line(&reading->source, READER_MAX_PASSAGE_BYTES, &line))
            continue;
        return skip;
    }
    /* Joining files leaves their byte order marks at the starts of lines. */
    const Text record = text_trim(text_starts_with(line, "\xEF\xBB\xBF", 3) ? text_from(line, 3) : line);
    Text value;
    if (record.length == 0)
        return true;
    if (json_record_check(line.bytes[0] & 0x80 ? record : line, error) && find_value(lines, record, &value, error) &&
        check_value(reading, value, error))
        return put_value(lines, value, error);
    return reading_skip_line(reading, error);
}

/* A list of objects, or an object spread over lines, would only fail as "bad record", which hides the mend. */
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

bool read_json_lines(Reading *reading, Error *error)
{
    Lines lines = {.reading = reading, .field = reading->options->field};
    bool ok = refuse_whole_json(&reading->source, error);
    for (Text line; ok && source_line(&reading->source, READER_MAX_RECORD_BYTES, &line);)
        ok = read_line(&lines, line, error);
    free(lines.text);
    return ok;
}
