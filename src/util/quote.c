/* quote.c: escaping for terminals, and quoting for shells. */
#include "util/quote.h"

#include <stdio.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "util/memory.h"

enum { ESCAPE_BYTES = sizeof "\\xNN" - 1 };

/* These reverse the order in which the rest of a line is drawn. */
static bool overrides_direction(int32_t code)
{
    return (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
}

/* The length in bytes of the first character, or 0 if a terminal might act on it. */
static int64_t printable_length(Text text)
{
    int32_t code = 0;
    const int64_t length = utf8proc_iterate((const uint8_t *)text.bytes, text.length, &code);
    return length > 0 && utf8proc_category(code) != UTF8PROC_CATEGORY_CC && !overrides_direction(code) ? length : 0;
}

/* Unprintable bytes become \xNN unless they are in `kept`, and a backslash goes before those in `prefixed`. */
static char *escape(Text text, const char *kept, const char *prefixed)
{
    char *escaped = memory_allocate(ESCAPE_BYTES * text.length + 1, 1), *end = escaped;
    while (text.length > 0) {
        const char first = text.bytes[0];
        const int64_t length = first && strchr(kept, first) ? 1 : printable_length(text);
        if (length && strchr(prefixed, first))
            *end++ = '\\';
        if (length)
            end = mempcpy(end, text.bytes, (size_t)length);
        else
            end += snprintf(end, ESCAPE_BYTES + 1, "\\x%02x", (uint8_t)first);
        text = text_from(text, max_i64(length, 1));
    }
    return escaped;
}

char *quote_for_terminal(Text text)
{
    return escape(text, "\n\t", "");
}

ShellWord quote_for_shell(const char *text)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,=@%";
    ShellWord word;
    char *escaped = escape(text_of(text), "", "");
    if (strcmp(escaped, text) != 0) {
        free(escaped);
        escaped = escape(text_of(text), "", "\\'");
        snprintf(word.text, sizeof word.text, "$'%s'", escaped);
    } else if (*text && !text[strspn(text, plain)]) {
        snprintf(word.text, sizeof word.text, "%s", text);
    } else {
        *escaped = '\0';
        for (const char *at = text; *at; at++)
            memory_append(&escaped, *at == '\'' ? "'\\'%c" : "%c", *at);
        snprintf(word.text, sizeof word.text, "'%s'", escaped);
    }
    free(escaped);
    return word;
}
