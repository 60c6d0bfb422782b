/* characters.h: how Hugging Face's BERT tokenizer sees each Unicode code point. */
#ifndef PRETRAIN_TOKENIZER_CHARACTERS_H
#define PRETRAIN_TOKENIZER_CHARACTERS_H

#include "util/base.h"

typedef enum {
    CHARACTER_LETTER, /* anything that is part of a word */
    CHARACTER_SPACE,
    CHARACTER_ALONE, /* punctuation and CJK ideographs: each is a word */
    CHARACTER_DELETED,
} CharacterKind;

enum { CHARACTER_MAX_PARTS = 4 };

/* Before any lower-casing. */
CharacterKind character_kind(int32_t code);
bool character_is_ideograph(int32_t code);

/* The functions below are for uncased text. */

/* The canonical decomposition (NFD). Returns the number of parts. */
int character_decompose(int32_t code, int32_t parts[CHARACTER_MAX_PARTS]);
int character_combining_class(int32_t code);
/* Whether stripping accents drops it. */
bool character_is_accent(int32_t code);
int32_t character_lower(int32_t code);

#endif
