/* words.h: BERT's normalising and splitting of UTF-8 text into words, in one pass. */
#ifndef PRETRAIN_DATA_WORDS_H
#define PRETRAIN_DATA_WORDS_H

#include "data/text.h"

enum {
    WORD_MAX_CHARACTERS = 100, /* a longer word is one [UNK] */
    WORD_MAX_BYTES = 4 * WORD_MAX_CHARACTERS,
};

typedef struct {
    char text[WORD_MAX_BYTES + 8];
    int length;
    bool too_long; /* then `text` holds only its start */
} Word;

typedef struct {
    const uint8_t *at, *end;
    const uint32_t *shortcuts;
    bool lower_case;
    int64_t invalid_bytes; /* dropped so far */
} WordScanner;

WordScanner words_start(Text text, bool lower_case);
/* False at the end of the text. */
bool words_next(WordScanner *scanner, Word *word);

/* Where to cut text so that both sides give the words that the whole would: the last such place in the second half of
 * the first `limit` bytes. Failing that it cuts a word, which is then far too long to be anything but [UNK]. The text
 * must be longer than `limit` by a character. */
int64_t words_find_cut(Text text, int64_t limit);

#endif
