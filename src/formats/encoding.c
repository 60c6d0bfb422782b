/* encoding.c: legacy encodings are never guessed; the user names them. */
#include "formats/encoding.h"

#include <iconv.h>
#include <utf8proc.h>

bool encoding_check(const char *name, Error *error)
{
    if (!name)
        return true;
    iconv_t converter = iconv_open("UTF-8", name);
    if ((intptr_t)converter == -1)
        return error_set(error, ERROR_INPUT,
                         "encoding \"%s\" is unknown; give --encoding a name that `iconv -l` lists, such as cp1252, "
                         "latin1, shift_jis or utf-8",
                         name);
    iconv_close(converter);
    return true;
}

/* Without a byte order mark, UTF-16 shows as printable ASCII beside a zero, or as words of one alphabet between spaces.
 * Token ids below 128 are never that common, and they include the special ones, which would be control characters. */
static bool is_unmarked_utf16(Text start, int low_byte)
{
    const int64_t units = min_i64(start.length, ENCODING_SAMPLE_BYTES) / 2;
    int64_t ascii = 0, spaces = 0, controls = 0, pages[UINT8_MAX + 1] = {0}, alphabet = 0;
    for (int64_t i = 0; i < units; i++) {
        const char low = start.bytes[2 * i + low_byte];
        const uint8_t high = (uint8_t)start.bytes[2 * i + 1 - low_byte];
        if (high != 0)
            alphabet = max_i64(alphabet, ++pages[high]);
        else if (is_ascii_space(low) || (low > ' ' && low <= '~'))
            ascii++;
        else
            controls += (uint8_t)low < ' ';
        spaces += high == 0 && is_ascii_space(low);
    }
    return (spaces > 0 && ascii * 10 >= units * 8) ||
           (controls == 0 && spaces * 20 > units && (ascii + alphabet) * 10 >= units * 9);
}

typedef struct {
    Text bytes;
    const char *encoding;
} Mark;

static const Mark *find_mark(Text start)
{
    static const Mark marks[] = {{{"\xEF\xBB\xBF", 3}, NULL},
                                 {{"\xFF\xFE\0\0", 4}, "UTF-32LE"},
                                 {{"\0\0\xFE\xFF", 4}, "UTF-32BE"},
                                 {{"\xFF\xFE", 2}, "UTF-16LE"},
                                 {{"\xFE\xFF", 2}, "UTF-16BE"}};
    for (int i = 0; i < COUNT_OF(marks); i++)
        if (text_starts_with(start, marks[i].bytes.bytes, marks[i].bytes.length))
            return &marks[i];
    return NULL;
}

bool encoding_has_mark(Text start)
{
    return find_mark(start) != NULL;
}

const char *encoding_choose(Text start, const char *given)
{
    const Mark *mark = find_mark(start);
    if (mark)
        return mark->encoding;
    if (given)
        return strcasecmp(given, "UTF-8") == 0 || strcasecmp(given, "UTF8") == 0 ? NULL : given;
    return is_unmarked_utf16(start, 0) ? "UTF-16LE" : is_unmarked_utf16(start, 1) ? "UTF-16BE" : NULL;
}

/* Zero bytes become one NUL for each unit. */
int encoding_unit_bytes(const char *name)
{
    if (!name)
        return 1;
    iconv_t converter = iconv_open("UTF-8", name);
    if ((intptr_t)converter == -1)
        return 1;
    char zeros[4] = {0}, characters[sizeof zeros], *in = zeros, *out = characters;
    size_t in_left = sizeof zeros, out_left = sizeof characters;
    iconv(converter, &in, &in_left, &out, &out_left);
    iconv_close(converter);
    return out > characters ? (int)sizeof zeros / (int)(out - characters) : 1;
}

Utf8Counts encoding_count_utf8(Text text)
{
    Utf8Counts counts = {0};
    for (int64_t at = 0, size; at < text.length; at += max_i64(size, 1)) {
        int32_t code;
        size = text.bytes[at] & 0x80 ? utf8proc_iterate((const uint8_t *)text.bytes + at, text.length - at, &code) : 1;
        counts.invalid_bytes += size < 0;
        counts.multibyte_characters += size > 1;
    }
    return counts;
}
