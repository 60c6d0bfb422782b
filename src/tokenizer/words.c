/* words.c: a lookup table handles most characters. The few that decompose or reorder take a slower path. */
#include "tokenizer/words.h"

#include <pthread.h>
#include <string.h>
#include <utf8proc.h>

#include "tokenizer/characters.h"

/* A shortcut is kind << KIND_SHIFT | the code point to write, so that a letter's shortcut is its code point. */
enum { SHORTCUT_COUNT = 0x10000, KIND_SHIFT = 24, CODE_MASK = (1 << KIND_SHIFT) - 1, KIND_COMPOSED = 4 };

_Static_assert(CHARACTER_LETTER == 0, "letters need no unpacking");

static uint32_t shortcut_tables[2][SHORTCUT_COUNT]; /* by lower_case */
static pthread_once_t shortcuts_made = PTHREAD_ONCE_INIT;

static uint32_t make_shortcut(int32_t code, bool lower_case)
{
    CharacterKind kind = character_kind(code);
    if (lower_case && (kind == CHARACTER_LETTER || kind == CHARACTER_ALONE)) {
        int32_t parts[CHARACTER_MAX_PARTS];
        const int count = character_decompose(code, parts);
        bool plain = !character_is_accent(parts[0]) && character_combining_class(parts[0]) == 0;
        for (int i = 1; i < count; i++)
            plain &= character_is_accent(parts[i]);
        if (!plain)
            return KIND_COMPOSED << KIND_SHIFT | (uint32_t)code;
        /* A symbol such as "not equal" turns into punctuation once its stroke is gone. */
        if (kind == CHARACTER_LETTER)
            kind = character_kind(parts[0]);
        code = character_lower(parts[0]);
    }
    return (uint32_t)kind << KIND_SHIFT | (uint32_t)code;
}

static void make_shortcuts(void)
{
    for (int lower_case = 0; lower_case < 2; lower_case++)
        for (int32_t code = 0; code < SHORTCUT_COUNT; code++)
            shortcut_tables[lower_case][code] = make_shortcut(code, lower_case);
}

WordScanner words_start(Text text, bool lower_case)
{
    pthread_once(&shortcuts_made, make_shortcuts);
    const uint8_t *bytes = (const uint8_t *)text.bytes;
    return (WordScanner){
        .at = bytes, .end = bytes + text.length, .shortcuts = shortcut_tables[lower_case], .lower_case = lower_case};
}

/* One of the added spaces counts as text, so that taking a word with its space never passes the end. */
void words_move_to_tail(WordScanner *scanner)
{
    const size_t length = (size_t)(scanner->end - scanner->at);
    memset(scanner->tail, ' ', sizeof scanner->tail);
    memcpy(scanner->tail, scanner->at, length);
    scanner->at = scanner->tail;
    scanner->end = scanner->tail + length + 1;
    scanner->in_tail = true;
}

/* A word under construction. Only its first WORD_MAX_BYTES are kept, which is enough to tell that it is too long. */
typedef struct {
    uint8_t *text;
    int length;
    int marks_start, marks_end; /* the latest run of combining marks, which canonical order may rearrange */
} WordBuilder;

static void append_mark(WordBuilder *builder, int32_t code, int combining_class)
{
    if (builder->marks_end != builder->length)
        builder->marks_start = builder->length;
    int at = builder->marks_start;
    while (at < builder->length) {
        int32_t earlier;
        const int size = (int)utf8proc_iterate(builder->text + at, builder->length - at, &earlier);
        if (character_combining_class(earlier) > combining_class)
            break;
        at += size;
    }
    uint8_t bytes[4];
    const int size = (int)utf8proc_encode_char(code, bytes);
    memmove(builder->text + at + size, builder->text + at, (size_t)(builder->length - at));
    memcpy(builder->text + at, bytes, (size_t)size);
    builder->marks_end = builder->length += size;
}

static void append_decomposed(WordBuilder *builder, int32_t code)
{
    int32_t parts[CHARACTER_MAX_PARTS];
    const int count = character_decompose(code, parts);
    for (int i = 0; i < count && builder->length <= WORD_MAX_BYTES; i++) {
        const int combining_class = character_combining_class(parts[i]);
        if (combining_class == 0)
            builder->marks_end = -1;
        if (character_is_accent(parts[i]))
            continue;
        if (combining_class == 0)
            builder->length += (int)utf8proc_encode_char(character_lower(parts[i]), builder->text + builder->length);
        else
            append_mark(builder, parts[i], combining_class);
    }
}

/* Takes one character, or leaves it for the next word. False when the word is complete. */
static bool take_character(WordScanner *scanner, WordBuilder *builder)
{
    int32_t code = *scanner->at;
    const int64_t size = code < 0x80 ? 1 : utf8proc_iterate(scanner->at, scanner->end - scanner->at, &code);
    if (size < 0) {
        scanner->invalid_bytes++;
        scanner->at++;
        return true;
    }
    const uint32_t shortcut =
        code < SHORTCUT_COUNT ? scanner->shortcuts[code] : make_shortcut(code, scanner->lower_case);
    const uint32_t kind = shortcut >> KIND_SHIFT;
    if (kind == CHARACTER_ALONE && builder->length > 0)
        return false;
    scanner->at += size;
    if (kind == CHARACTER_SPACE)
        return builder->length == 0;
    if (kind == KIND_COMPOSED)
        append_decomposed(builder, code);
    else if (kind != CHARACTER_DELETED && builder->length <= WORD_MAX_BYTES)
        builder->length += (int)utf8proc_encode_char((int32_t)(shortcut & CODE_MASK), builder->text + builder->length);
    return kind != CHARACTER_ALONE;
}

static bool is_too_long(const Word *word)
{
    int characters = 0;
    for (int i = 0; i < word->length; i++)
        characters += !is_utf8_continuation(word->text[i]);
    return characters > WORD_MAX_CHARACTERS;
}

bool words_next(WordScanner *scanner, Word *word)
{
    WordBuilder builder = {.text = (uint8_t *)word->text, .marks_end = -1};
    const uint32_t *shortcuts = scanner->shortcuts;
    do {
        /* Locals, because a store through a byte pointer would make the compiler reload the structures. */
        const uint8_t *at = scanner->at, *end = at + min_i64(scanner->end - at, WORD_MAX_BYTES - builder.length);
        uint8_t *out = builder.text + builder.length;
        while (at < end && *at < 0x80 && shortcuts[*at] < 0x80)
            *out++ = (uint8_t)shortcuts[*at++];
        scanner->at = at;
        builder.length = (int)(out - builder.text);
    } while (scanner->at < scanner->end && take_character(scanner, &builder));
    word->length = builder.length;
    word->too_long = builder.length > WORD_MAX_CHARACTERS && is_too_long(word);
    return builder.length > 0;
}

int64_t words_find_split(Text text, int64_t limit)
{
    for (int64_t at = limit; at > limit / 2; at--) {
        int32_t code;
        if (utf8proc_iterate((const uint8_t *)text.bytes + at, text.length - at, &code) < 0)
            continue;
        const CharacterKind kind = character_kind(code);
        if (kind == CHARACTER_SPACE || kind == CHARACTER_ALONE)
            return at;
    }
    return text_split_at_character(text, limit * 3 / 4);
}
