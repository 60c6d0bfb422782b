/* sentences.c: a sentence ends at a line break, at . ! or ? before a space, or at another script's full stop. */
#include "data/input/sentences.h"

#include <string.h>
#include <strings.h>

#include "util/chunk.h"

static const char *const abbreviations[] = {"mr", "mrs", "ms", "dr", "prof", "st", "jr", "sr", "vs", "fig", "al", "cf"};
/* Ideographic full stop, full-width ! and ?, and the Devanagari danda: three bytes each, and no space need follow. */
static const char *const wide_stops[] = {"\u3002", "\uFF01", "\uFF1F", "\u0964"};
static const char *const closers[] = {"\"", "'", ")", "]", "\u201D", "\u2019", "\u00BB", "\u300D", "\u300F", "\uFF09"};

static bool is_letter(char byte)
{
    return ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z') || (byte & 0x80);
}

static bool ends_abbreviation(Text text, int64_t period)
{
    int64_t start = period;
    while (start > 0 && period - start < 5 && is_letter(text.bytes[start - 1]))
        start--;
    const size_t length = (size_t)(period - start);
    for (int i = 0; length > 1 && length < 5 && i < COUNT_OF(abbreviations); i++)
        if (strlen(abbreviations[i]) == length && strncasecmp(text.bytes + start, abbreviations[i], length) == 0)
            return true;
    return length == 1;
}

/* The length of the mark that stands at `at`, or 0. */
static int64_t match_mark(Text text, int64_t at, const char *const *marks, int count)
{
    for (int i = 0; i < count && at < text.length; i++) {
        if (marks[i][0] != text.bytes[at])
            continue;
        const int64_t size = (int64_t)strlen(marks[i]);
        if (at + size <= text.length && memcmp(text.bytes + at, marks[i], (size_t)size) == 0)
            return size;
    }
    return 0;
}

/* Where the sentence ends if the byte at `at` closes it, or else 0. */
static int64_t sentence_end(Text text, int64_t at)
{
    if (text.bytes[at] == '\n')
        return at + 1;
    const bool wide = text.bytes[at] & 0x80;
    int64_t end = at + (wide ? match_mark(text, at, wide_stops, COUNT_OF(wide_stops)) : 1);
    if (end == at || (text.bytes[at] == '.' && ends_abbreviation(text, at)))
        return 0;
    for (int64_t size; (size = match_mark(text, end, closers, COUNT_OF(closers))) > 0;)
        end += size;
    const bool spaced =
        end < text.length && (is_ascii_space(text.bytes[end]) || text_starts_with(text_from(text, end), "\u00A0", 2));
    return wide || spaced ? end : 0;
}

/* The next byte from `at` on that could begin a sentence's end, or the text's length or more. */
static int64_t next_stop(Text text, int64_t at)
{
    int offset = CHUNK_BYTES;
    for (; offset == CHUNK_BYTES && at < text.length; at += offset) {
        Chunk bytes = {0};
        if (at + CHUNK_BYTES <= text.length)
            bytes = chunk_load(text.bytes + at);
        else
            memcpy(&bytes, text.bytes + at, (size_t)(text.length - at));
        offset = chunk_first_set((Chunk)((bytes == '.') | (bytes == '!') | (bytes == '?') | (bytes == '\n') |
                                         (bytes == 0xE0) | (bytes == 0xE3) | (bytes == 0xEF)));
    }
    return at;
}

int64_t sentence_length(Text text)
{
    for (int64_t at = 0; (at = next_stop(text, at)) < text.length; at++) {
        int64_t end = sentence_end(text, at);
        if (end == 0)
            continue;
        while (end < text.length && is_ascii_space(text.bytes[end]))
            end++;
        return end;
    }
    return text.length;
}
