/* read_arrays.c: token ids as plain integers, in a .npy file or with no header at all. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "data/input/reader_internal.h"

enum { MAX_HEADER_BYTES = 4096, NPY_VERSION_OFFSET = 6, NPY_LENGTH_OFFSET = 8 };

typedef struct {
    int id_bytes;
    bool is_signed, big_endian;
    int64_t count;      /* -1: as many as there are */
    int64_t row_length; /* 0 for a flat array */
} Array;

static int64_t decode(const char *bytes, Array array)
{
    uint64_t value = 0;
    for (int i = 0; i < array.id_bytes; i++)
        value = value << 8 | (uint8_t)bytes[array.big_endian ? i : array.id_bytes - 1 - i];
    const int spare_bits = 64 - 8 * array.id_bytes;
    return array.is_signed ? (int64_t)(value << spare_bits) >> spare_bits : (int64_t)value;
}

static void announce(Reading *reading, Array array, int32_t separator)
{
    char detail[64] = "a document a row";
    if (!array.row_length)
        snprintf(detail, sizeof detail, "id %d ends a document", separator);
    reading_announce(reading, detail);
}

static bool read_array(Reading *reading, Array array, Error *error)
{
    Source *source = &reading->source;
    if (!reading_allow_ids(reading, error))
        return false;
    const ReadOptions *options = reading->options;
    const int32_t separator = options->has_separator ? options->separator : vocab_special_ids(reading->sink->vocab).sep;
    announce(reading, array, separator);
    int64_t index = 0;
    Text text = source_peek(source, array.id_bytes);
    for (; text.length >= array.id_bytes && index != array.count; text = source_peek(source, array.id_bytes)) {
        int64_t at = 0;
        for (; at + array.id_bytes <= text.length && index != array.count; at += array.id_bytes, index++) {
            const int64_t id = decode(text.bytes + at, array);
            if (!reading_check_id(reading, id, error))
                return error_set(error, ERROR_INPUT,
                                 "%s: at index %" PRId64 ", %s; check --vocab, --layout and --separator", source->name,
                                 index, error->message);
            if (array.row_length ? index % array.row_length == 0 : id == separator)
                reading_begin_document(reading);
            if (!reading_put_id(reading, (int32_t)id, error))
                return false;
        }
        source_skip(source, at);
    }
    if (array.count >= 0 && (index < array.count || text.length > 0))
        return error_set(error, ERROR_INPUT,
                         "%s: holds %s than the %" PRId64 " ids that its header promises; save or copy it again",
                         source->name, index < array.count ? "fewer" : "more", array.count);
    return text.length == 0 ||
           error_set(error, ERROR_INPUT,
                     "%s: ends in the middle of an id of %d bytes; check --layout, or copy it again", source->name,
                     array.id_bytes);
}

bool read_flat_ids(Reading *reading, Error *error)
{
    return read_array(reading, (Array){.id_bytes = reading->layout == LAYOUT_UINT16 ? 2 : 4, .count = -1}, error);
}

/* The header is a Python dictionary. Gives where the value of `key` starts, or "". */
static const char *header_value(const char *header, const char *key)
{
    const char *at = strstr(header, key);
    at = at ? strchr(at, ':') : NULL;
    return at ? at + 1 + strspn(at + 1, " ") : "";
}

static bool parse_shape(const char *text, Array *array)
{
    int dimensions = 0;
    array->count = 1;
    for (text += *text == '(' ? 1 : strlen(text); *(text += strspn(text, " ,L")) != ')'; dimensions++) {
        char *end;
        const long long size = strtoll(text, &end, 10);
        if (end == text || size < 0 || __builtin_mul_overflow(array->count, size, &array->count))
            return false;
        array->row_length = dimensions ? size : 0;
        text = end;
    }
    /* One row or one column is a flat array that gained an axis. */
    if (array->row_length == 1 || array->row_length == array->count)
        array->row_length = 0;
    return dimensions == 1 || dimensions == 2;
}

static bool parse_header(const char *header, Array *array, Error *error)
{
    const char *type = header_value(header, "descr");
    if (strlen(type) < 5 || !strchr("<>|=", type[1]) || !strchr("iu", type[2]) || !strchr("1248", type[3]) ||
        type[4] != type[0])
        return error_set(error, ERROR_INPUT, "its elements are not integers; save the ids with array.astype('int32')");
    *array = (Array){.id_bytes = type[3] - '0', .is_signed = type[2] == 'i', .big_endian = type[1] == '>'};
    if (!parse_shape(header_value(header, "shape"), array))
        return error_set(error, ERROR_INPUT, "its shape is not (ids,) or (rows, ids); reshape the array");
    return !array->row_length || header_value(header, "fortran_order")[0] != 'T' ||
           error_set(error, ERROR_INPUT, "it is stored by columns; save numpy.ascontiguousarray(array)");
}

bool read_npy(Reading *reading, Error *error)
{
    Source *source = &reading->source;
    const Text start = source_peek(source, MAX_HEADER_BYTES);
    const bool marked = start.length >= NPY_LENGTH_OFFSET + 4 && text_starts_with(start, "\x93NUMPY", 6);
    const int length_bytes = marked && start.bytes[NPY_VERSION_OFFSET] == 1 ? 2 : 4,
              offset = NPY_LENGTH_OFFSET + length_bytes;
    const int64_t length = marked ? decode(start.bytes + NPY_LENGTH_OFFSET, (Array){.id_bytes = length_bytes}) : 0;
    if (!marked || offset + length > min_i64(start.length, MAX_HEADER_BYTES))
        return error_set(error, ERROR_INPUT, "%s: has no whole .npy header; write it with numpy.save", source->name);
    char header[MAX_HEADER_BYTES];
    memcpy(header, start.bytes + offset, (size_t)length);
    header[length] = '\0';
    source_skip(source, offset + length);
    Array array;
    if (parse_header(header, &array, error))
        return read_array(reading, array, error);
    error_prefix(error, "%s", source->name);
    return false;
}
