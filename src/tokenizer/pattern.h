/* pattern.h: what a normalizer replaces or a pre-tokenizer splits at. There is no engine for regular expressions: each
 * of the few that encoders' tokenizers use is matched by a function, in linear time. */
#ifndef PRETRAIN_TOKENIZER_PATTERN_H
#define PRETRAIN_TOKENIZER_PATTERN_H

#include <jansson.h>

#include "tokenizer/character_classes.h"
#include "util/error.h"
#include "util/text.h"

enum { PATTERN_MAX_BYTES = 63 };

typedef enum {
    PATTERN_LITERAL,
    PATTERN_CHARACTER,    /* one of `classes` */
    PATTERN_RUN,          /* one or more */
    PATTERN_LONG_RUN,     /* two or more */
    PATTERN_RUN_OR_BREAK, /* two or more, or else a tab or a line break */
    PATTERN_WORD,         /* \w+|[^\w\s]+ */
    PATTERN_GPT2,         /* that of the ByteLevel pre-tokenizer */
} PatternKind;

/* It has no padding, so it can be hashed. */
typedef struct {
    PatternKind kind;
    CharacterClass classes;
    int length;
    char literal[PATTERN_MAX_BYTES + 1];
} Pattern;

typedef struct {
    int64_t start, end;
} Match;

/* The text must not be empty, and must fit. */
Pattern pattern_literal(Text text);
/* Reads {"String": ...} or {"Regex": ...}. The message names a pattern that is not supported. */
bool pattern_read(Pattern *pattern, const json_t *json, Error *error);

/* The first match from `at` on, which is never empty. Without one, both offsets are the text's length. */
Match pattern_find(const Pattern *pattern, Text text, int64_t at);

/* Where the whitespace that starts at `at` ends, and where that which ends at `at` starts. */
int64_t whitespace_end(Text text, int64_t at);
int64_t whitespace_start(Text text, int64_t at);

/* Whether whitespace follows anything else in the text, so that a match of it could reach from one word into the next.
 */
bool pattern_spans_words(Text text);

/* A TextSplitter. Chooses the last end of a word in the second half of the first `limit` bytes, preferring one that a
 * space follows to one before other whitespace. */
int64_t text_split_before_space(Text text, int64_t limit);

#endif
