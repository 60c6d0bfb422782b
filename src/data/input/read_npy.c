/* read_npy.c: token ids in a NumPy .npy file of one or two dimensions. */
#include <stdlib.h>

#include "data/input/id_array.h"

enum { MAX_HEADER_BYTES = 4096, NPY_VERSION_OFFSET = 6, NPY_LENGTH_OFFSET = 8 };

static bool has_magic(Text sample)
{
    return text_starts_with(sample, "\x93NUMPY", 6);
}

/* The header is a Python dictionary. Returns where the value of `key` starts, or "". */
static const char *header_value(const char *header, const char *key)
{
    const char *at = strstr(header, key);
    at = at ? strchr(at, ':') : NULL;
    return at ? at + 1 + strspn(at + 1, " ") : "";
}

static bool parse_shape(const char *text, IdArray *array)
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

static bool parse_header(const char *header, IdArray *array, Error *error)
{
    const char *type = header_value(header, "descr");
    if (strlen(type) < 5 || !strchr("<>|=", type[1]) || !strchr("iu", type[2]) || !strchr("1248", type[3]) ||
        type[4] != type[0])
        return error_set(error, ERROR_INPUT, "its elements are not integers; save the ids with array.astype('int32')");
    *array = (IdArray){.id_bytes = type[3] - '0', .is_signed = type[2] == 'i', .big_endian = type[1] == '>'};
    if (!parse_shape(header_value(header, "shape"), array))
        return error_set(error, ERROR_INPUT, "its shape is not (ids,) or (rows, ids); reshape the array");
    return !array->row_length || header_value(header, "fortran_order")[0] != 'T' ||
           error_set(error, ERROR_INPUT, "it is stored by columns; save numpy.ascontiguousarray(array)");
}

static bool read_npy(Reader *reader, Error *error)
{
    Source *source = &reader->source;
    const Text start = source_peek(source, MAX_HEADER_BYTES);
    const bool marked = start.length >= NPY_LENGTH_OFFSET + 4 && has_magic(start);
    const int length_bytes = marked && start.bytes[NPY_VERSION_OFFSET] == 1 ? 2 : 4,
              offset = NPY_LENGTH_OFFSET + length_bytes;
    const int64_t length =
        marked ? id_array_decode(start.bytes + NPY_LENGTH_OFFSET, (IdArray){.id_bytes = length_bytes}) : 0;
    if (!marked || offset + length > min_i64(start.length, MAX_HEADER_BYTES))
        return error_set(error, ERROR_INPUT, "%s: has no complete .npy header; write it with numpy.save", source->name);
    char header[MAX_HEADER_BYTES];
    memcpy(header, start.bytes + offset, (size_t)length);
    header[length] = '\0';
    source_skip(source, offset + length);
    IdArray array;
    if (parse_header(header, &array, error))
        return id_array_read(reader, array, error);
    error_prefix(error, "%s", source->name);
    return false;
}

const Format npy_format = {
    .name = "npy",
    .description = "a NumPy array of token ids",
    .is_binary = true,
    .has_signature = has_magic,
    .read = read_npy,
};
