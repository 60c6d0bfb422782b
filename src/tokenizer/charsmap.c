/* charsmap.c: the table is a 32-bit little-endian size, a double-array trie of that many bytes (as darts-clone lays it
 * out), and the replacements, each followed by a NUL. A key's value is its replacement's offset.
 *
 * It is applied as Hugging Face's tokenizers does, which is not as SentencePiece does: a grapheme of under six bytes is
 * replaced whole by the shortest key that it starts with, and any other a character at a time. */
#include "tokenizer/charsmap.h"

#include <stdlib.h>
#include <utf8proc.h>

#include "formats/encoding.h"
#include "tokenizer/code_ranges.h"
#include "util/memory.h"

enum { WHOLE_GRAPHEME_BYTES = 6, COMBINING_GRAVE = 0x300 };

/* Marks that are newer than Unicode 15. Only those of three bytes can be part of a short grapheme. */
static const Range later_marks[] = {{0x897, 0x897}, {0x1ACF, 0x1ADD}, {0x1AE0, 0x1AEB}};

struct Charsmap {
    uint32_t *words; /* the whole table */
    const uint32_t *units;
    uint32_t unit_count;
    Text replacements;
    bool unchanged[UINT8_MAX + 1]; /* by byte: ASCII that begins no key */
};

/* Returns the number of bytes, or -1. */
static int64_t decode_base64(Text text, uint8_t *bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    int64_t count = 0;
    uint32_t bits = 0;
    for (int64_t at = 0, held = 0; at < text.length && text.bytes[at] != '='; at++) {
        const char *digit = memchr(digits, text.bytes[at], sizeof digits - 1);
        if (!digit)
            return -1;
        bits = bits << 6 | (uint32_t)(digit - digits);
        held += 6;
        if (held >= 8) {
            held -= 8;
            bytes[count++] = (uint8_t)(bits >> held);
        }
    }
    return count;
}

static uint32_t child_offset(uint32_t unit)
{
    return unit >> 10 << ((unit & 0x200) >> 6);
}

/* The replacement of the shortest key that `text` starts with, or NULL. */
static const char *find(const Charsmap *map, Text text)
{
    uint32_t node = child_offset(map->units[0]);
    for (int64_t at = 0; at < text.length && text.bytes[at]; at++) {
        const uint8_t byte = (uint8_t)text.bytes[at];
        node ^= byte;
        if (node >= map->unit_count || (map->units[node] & 0x800000FF) != byte)
            return NULL;
        const bool ends_key = map->units[node] & 0x100;
        node ^= child_offset(map->units[node]);
        if (!ends_key)
            continue;
        const uint32_t offset = node < map->unit_count ? map->units[node] & INT32_MAX : INT32_MAX;
        const bool valid = offset < map->replacements.length && !is_utf8_continuation(map->replacements.bytes[offset]);
        return valid ? map->replacements.bytes + offset : NULL;
    }
    return NULL;
}

static bool replacements_are_valid(Text all)
{
    for (int64_t at = 0, length; at < all.length; at += length + 1)
        if ((length = (int64_t)strlen(all.bytes + at)) > CHARSMAP_MAX_REPLACEMENT_BYTES)
            return false;
    return encoding_count_utf8(all).invalid_bytes == 0;
}

Charsmap *charsmap_read(Text base64)
{
    Charsmap *map = memory_allocate(1, sizeof *map);
    /* This leaves room for a NUL after the last replacement. */
    map->words = memory_allocate(base64.length / 4 + 2, sizeof *map->words);
    const int64_t size_bytes = decode_base64(base64, (uint8_t *)map->words) - 4, trie_bytes = map->words[0];
    if (trie_bytes >= 4 && trie_bytes % 4 == 0 && trie_bytes <= size_bytes) {
        map->units = map->words + 1;
        map->unit_count = (uint32_t)(trie_bytes / 4);
        map->replacements = (Text){(const char *)map->units + trie_bytes, size_bytes - trie_bytes};
    }
    if (!map->units || !replacements_are_valid(map->replacements)) {
        charsmap_free(map);
        return NULL;
    }
    for (int byte = 0; byte < 0x80; byte++)
        map->unchanged[byte] = !find(map, (Text){&(char){(char)byte}, 1}) && byte != '\r';
    return map;
}

void charsmap_free(Charsmap *map)
{
    if (map)
        free(map->words);
    free(map);
}

static int64_t grapheme_end(Text text, int64_t start)
{
    Character last = character_at(text.bytes + start);
    int64_t end = start + last.size;
    for (int32_t state = 0; end < text.length; end += last.size) {
        Character next = character_at(text.bytes + end);
        next.code = IN_RANGES(next.code, later_marks) ? COMBINING_GRAVE : next.code;
        if (utf8proc_grapheme_break_stateful(last.code, next.code, &state))
            break;
        last = next;
    }
    return end;
}

static bool replace(const Charsmap *map, Rewrite *rewrite, int64_t start, int64_t end)
{
    const char *replacement = find(map, (Text){rewrite->source->text.bytes + start, end - start});
    if (replacement)
        rewrite_replace(rewrite, start, end, text_of(replacement));
    return replacement != NULL;
}

void charsmap_apply(const Charsmap *map, Rewrite *rewrite)
{
    const Text text = rewrite->source->text;
    const uint8_t *bytes = (const uint8_t *)text.bytes;
    for (int64_t at = 0, end; at < text.length; at = end) {
        /* ASCII that is followed by ASCII is a grapheme, except in CR LF. */
        while (at + 1 < text.length && map->unchanged[bytes[at]] && bytes[at + 1] < 0x80)
            at++;
        end = grapheme_end(text, at);
        const bool whole = end - at < WHOLE_GRAPHEME_BYTES;
        if (whole && (replace(map, rewrite, at, end) || at + character_at(text.bytes + at).size == end))
            continue;
        for (int size; at < end; at += size) {
            size = character_at(text.bytes + at).size;
            replace(map, rewrite, at, at + size);
        }
    }
}
