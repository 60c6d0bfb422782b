/* character_classes.h: the classes of characters by which Hugging Face's tokenizers splits and strips text. */
#ifndef PRETRAIN_TOKENIZER_CHARACTER_CLASSES_H
#define PRETRAIN_TOKENIZER_CHARACTER_CLASSES_H

#include "util/base.h"

typedef enum {
    CLASS_LETTER = 1 << 0,      /* \p{L} */
    CLASS_NUMBER = 1 << 1,      /* \p{N} */
    CLASS_WHITESPACE = 1 << 2,  /* \s */
    CLASS_WORD = 1 << 3,        /* \w */
    CLASS_BLANK = 1 << 4,       /* U+0020 alone */
    CLASS_PUNCTUATION = 1 << 5, /* as BERT sees it */
    CLASS_DIGIT = 1 << 6,       /* for the Digits pre-tokenizer */
    CLASS_MARK = 1 << 7,        /* for the StripAccents normalizer */
} CharacterClass;

enum { CLASS_TABLE_SIZE = 0x10000 };

extern uint8_t character_class_table[CLASS_TABLE_SIZE];

/* Fills the table, once. Call it before character_classes. */
void character_classes_prepare(void);
uint8_t character_classes_compute(int32_t code);

/* A set of CharacterClass bits. */
static inline uint8_t character_classes(int32_t code)
{
    return code < CLASS_TABLE_SIZE ? character_class_table[code] : character_classes_compute(code);
}

#endif
