/* id_array.c: checks each id, and that the file is as long as the array. */
#include "data/input/id_array.h"

#include <inttypes.h>
#include <stdio.h>

int64_t id_array_decode(const char *bytes, IdArray array)
{
    uint64_t value = 0;
    for (int i = 0; i < array.id_bytes; i++)
        value = value << 8 | (uint8_t)bytes[array.big_endian ? i : array.id_bytes - 1 - i];
    const int spare_bits = 64 - 8 * array.id_bytes;
    return array.is_signed ? (int64_t)(value << spare_bits) >> spare_bits : (int64_t)value;
}

int32_t id_array_separator(const Reader *reader)
{
    return reader->options->has_separator ? reader->options->separator : vocab_special_ids(reader->sink->vocab).sep;
}

static void announce(Reader *reader, IdArray array, int32_t separator)
{
    char detail[64] = "a document a row";
    if (!array.row_length)
        snprintf(detail, sizeof detail, "id %d ends a document", separator);
    reader_announce(reader, detail);
}

bool id_array_read(Reader *reader, IdArray array, Error *error)
{
    Source *source = &reader->source;
    if (!reader_allow_ids(reader, error))
        return false;
    const int32_t separator = id_array_separator(reader);
    announce(reader, array, separator);
    int64_t index = 0;
    bool divided = false;
    Text text = source_peek(source, array.id_bytes);
    for (; text.length >= array.id_bytes && index != array.count; text = source_peek(source, array.id_bytes)) {
        int64_t at = 0;
        for (; at + array.id_bytes <= text.length && index != array.count; at += array.id_bytes, index++) {
            const int64_t id = id_array_decode(text.bytes + at, array);
            if (!reader_check_id(reader, id, error))
                return error_set(error, ERROR_INPUT,
                                 "%s: at index %" PRId64 ", %s; check --vocab, --layout and --separator", source->name,
                                 index, error->message);
            if (array.row_length ? index % array.row_length == 0 : id == separator) {
                reader_begin_document(reader);
                divided = true;
            }
            if (!reader_put_id(reader, (int32_t)id, error))
                return false;
        }
        source_skip(source, at);
    }
    if (!divided && index > 0)
        reader_warn(reader,
                    "holds no id %d, and so is read as one document; if it holds more, give `prepare` --separator with "
                    "the id that ends one",
                    separator);
    if (array.count >= 0 && (index < array.count || text.length > 0))
        return error_set(error, ERROR_INPUT,
                         "%s: holds %s than the %" PRId64 " ids that its header promises; save or copy it again",
                         source->name, index < array.count ? "fewer" : "more", array.count);
    return text.length == 0 ||
           error_set(error, ERROR_INPUT,
                     "%s: ends in the middle of an id of %d bytes; check --layout, or copy it again", source->name,
                     array.id_bytes);
}
