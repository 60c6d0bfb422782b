/* pattern.c: the known regular expressions, and their matchers. */
#include "tokenizer/pattern.h"

#include "tokenizer/aligned_text.h"

static const struct {
    const char *regex;
    PatternKind kind;
    CharacterClass classes;
} known[] = {
    {" ", PATTERN_CHARACTER, CLASS_BLANK},
    {" +", PATTERN_RUN, CLASS_BLANK},
    {" {2,}", PATTERN_LONG_RUN, CLASS_BLANK},
    {"\\s", PATTERN_CHARACTER, CLASS_WHITESPACE},
    {"\\s+", PATTERN_RUN, CLASS_WHITESPACE},
    {"\\s{2,}", PATTERN_LONG_RUN, CLASS_WHITESPACE},
    {"\\s{2,}|[\\n\\r\\t]", PATTERN_RUN_OR_BREAK, CLASS_WHITESPACE},
    {"'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+", PATTERN_GPT2, 0},
};

Pattern pattern_literal(Text text)
{
    Pattern pattern = {.kind = PATTERN_LITERAL, .length = (int)text.length};
    memcpy(pattern.literal, text.bytes, (size_t)text.length);
    return pattern;
}

bool pattern_spans_words(Text text)
{
    for (int64_t at = 1; at < text.length; at++)
        if (is_ascii_space(text.bytes[at]) && !is_ascii_space(text.bytes[at - 1]))
            return true;
    return false;
}

int64_t text_split_before_space(Text text, int64_t limit)
{
    int64_t before_other = 0;
    for (int64_t at = limit; at > limit / 2; at--) {
        if (!is_ascii_space(text.bytes[at]) || is_ascii_space(text.bytes[at - 1]))
            continue;
        if (text.bytes[at] == ' ')
            return at;
        before_other = max_i64(before_other, at);
    }
    return before_other ? before_other : text_split_at_character(text, limit);
}

bool pattern_read(Pattern *pattern, const json_t *json, Error *error)
{
    const char *literal = json_string_value(json_object_get(json, "String"));
    const char *regex = json_string_value(json_object_get(json, "Regex"));
    if (literal && *literal && strlen(literal) <= PATTERN_MAX_BYTES && !pattern_spans_words(text_of(literal))) {
        *pattern = pattern_literal(text_of(literal));
        return true;
    }
    for (int i = 0; regex && i < COUNT_OF(known); i++) {
        if (strcmp(regex, known[i].regex) == 0) {
            *pattern = (Pattern){.kind = known[i].kind, .classes = known[i].classes};
            return true;
        }
    }
    return error_set(error, ERROR_INPUT, "the pattern \"%.200s\"", literal ? literal : regex ? regex : "");
}

static inline int classes_at(Text text, int64_t at)
{
    return character_classes(character_at(text.bytes + at).code);
}

/* The end of the run of characters whose classes, among those in `mask`, are exactly `wanted`. */
static inline int64_t run_end(Text text, int64_t at, int mask, int wanted)
{
    while (at < text.length) {
        const Character character = character_at(text.bytes + at);
        if ((character_classes(character.code) & mask) != wanted)
            break;
        at += character.size;
    }
    return at;
}

int64_t whitespace_end(Text text, int64_t at)
{
    return run_end(text, at, CLASS_WHITESPACE, CLASS_WHITESPACE);
}

int64_t whitespace_start(Text text, int64_t at)
{
    while (at > 0 && character_classes(character_before(text.bytes + at).code) & CLASS_WHITESPACE)
        at -= character_before(text.bytes + at).size;
    return at;
}

static Match find_run(const Pattern *pattern, Text text, int64_t at)
{
    const int classes = pattern->classes;
    while ((at = run_end(text, at, classes, 0)) < text.length) {
        const char first = text.bytes[at];
        const int64_t second = at + character_at(text.bytes + at).size;
        const int64_t end = pattern->kind == PATTERN_CHARACTER ? second : run_end(text, second, classes, classes);
        if (pattern->kind == PATTERN_CHARACTER || pattern->kind == PATTERN_RUN || end > second ||
            (pattern->kind == PATTERN_RUN_OR_BREAK && first != ' ' && is_ascii_space(first)))
            return (Match){at, end};
        at = end;
    }
    return (Match){at, at};
}

static Match find_word(Text text, int64_t at)
{
    const int mask = CLASS_WORD | CLASS_WHITESPACE;
    at = whitespace_end(text, at);
    return (Match){at, at < text.length ? run_end(text, at, mask, classes_at(text, at) & mask) : at};
}

/* The length of 's, 'll or the like at the start of the text, or 0. */
static int64_t contraction_length(Text text)
{
    static const char *const contractions[] = {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"};
    for (int i = 0; i < COUNT_OF(contractions); i++) {
        const Text contraction = text_of(contractions[i]);
        if (text_starts_with(text, contraction.bytes, contraction.length))
            return contraction.length;
    }
    return 0;
}

/* Every character begins a match. */
static int64_t gpt2_end(Text text, int64_t at)
{
    const int mask = CLASS_LETTER | CLASS_NUMBER | CLASS_WHITESPACE;
    const int64_t contraction = text.bytes[at] == '\'' ? contraction_length(text_from(text, at)) : 0;
    if (contraction > 0)
        return at + contraction;
    const int64_t first = at + (text.bytes[at] == ' ' && at + 1 < text.length);
    const int classes = classes_at(text, first) & mask;
    const int64_t end = run_end(text, first, mask, classes);
    if (classes != CLASS_WHITESPACE || end == text.length)
        return end;
    /* A run of whitespace leaves its last character to what follows. */
    const int64_t last = end - character_before(text.bytes + end).size;
    return last > at ? last : end;
}

static Match find_literal(const Pattern *pattern, Text text, int64_t at)
{
    for (const char *found; (found = memchr(text.bytes + at, pattern->literal[0], (size_t)(text.length - at))); at++) {
        at = found - text.bytes;
        if (text_starts_with(text_from(text, at), pattern->literal, pattern->length))
            return (Match){at, at + pattern->length};
    }
    return (Match){text.length, text.length};
}

Match pattern_find(const Pattern *pattern, Text text, int64_t at)
{
    if (at == text.length)
        return (Match){at, at};
    switch (pattern->kind) {
    case PATTERN_LITERAL:
        return find_literal(pattern, text, at);
    case PATTERN_WORD:
        return find_word(text, at);
    case PATTERN_GPT2:
        return (Match){at, gpt2_end(text, at)};
    default:
        return find_run(pattern, text, at);
    }
}
