/* text.h: a borrowed run of bytes, which may hold NULs and need not end in one. */
#ifndef PRETRAIN_UTIL_TEXT_H
#define PRETRAIN_UTIL_TEXT_H

#include <string.h>
#include <strings.h>

#include "util/base.h"

typedef struct {
    const char *bytes;
    int64_t length;
} Text;

static inline bool is_ascii_space(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

static inline bool is_utf8_continuation(char byte)
{
    return (byte & 0xC0) == 0x80;
}

static inline Text text_of(const char *string)
{
    return (Text){string, (int64_t)strlen(string)};
}

static inline Text text_from(Text text, int64_t start)
{
    return (Text){text.bytes + start, text.length - start};
}

static inline Text text_trim_end(Text text)
{
    while (text.length > 0 && is_ascii_space(text.bytes[text.length - 1]))
        text.length--;
    return text;
}

static inline Text text_trim(Text text)
{
    while (text.length > 0 && is_ascii_space(text.bytes[0]))
        text = text_from(text, 1);
    return text_trim_end(text);
}

static inline bool text_starts_with(Text text, const char *bytes, int64_t length)
{
    return text.length >= length && memcmp(text.bytes, bytes, (size_t)length) == 0;
}

/* Removes the first line from `text`, and returns it trimmed. */
static inline Text text_take_line(Text *text, char line_end)
{
    const char *end = memchr(text->bytes, line_end, (size_t)text->length);
    const Text line = {text->bytes, end ? end - text->bytes : text->length};
    *text = text_from(*text, line.length + (end != NULL));
    return text_trim(line);
}

/* Chooses where to split text that is longer than `limit` by at least one character. Returns the length of the first
 * part, which is above 0 and at most `limit`. */
typedef int64_t TextSplitter(Text text, int64_t limit);

/* A TextSplitter that only keeps UTF-8 characters whole. */
static inline int64_t text_split_at_character(Text text, int64_t limit)
{
    int64_t at = limit;
    for (int back = 0; back < 3 && is_utf8_continuation(text.bytes[at]); back++)
        at--;
    return at;
}

/* Compares names of columns or fields, ignoring case and surrounding spaces. */
static inline bool text_same_name(Text a, Text b)
{
    a = text_trim(a);
    b = text_trim(b);
    return a.length == b.length && strncasecmp(a.bytes, b.bytes, (size_t)a.length) == 0;
}

#endif
