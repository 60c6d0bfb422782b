/* words.h: BERT's normalizer and pre-tokenizer, which turn UTF-8 text into words in one pass. */
#ifndef PRETRAIN_TOKENIZER_WORDS_H
#define PRETRAIN_TOKENIZER_WORDS_H

#include "util/chunk.h"
#include "util/text.h"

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
    /* The last bytes of the text, followed by spaces, once words_peek_short has come near them. */
    uint8_t tail[2 * CHUNK_BYTES];
    bool in_tail;
} WordScanner;

WordScanner words_start(Text text, bool lower_case);
/* False at the end of the text. */
bool words_next(WordScanner *scanner, Word *word);

typedef struct {
    Chunk bytes; /* normalized, then zeros */
    int length;  /* 0 if the next word is of another kind, or there is none */
    int span;    /* add it to the scanner's `at` to take the word, and a space after it */
} ShortWord;

void words_move_to_tail(WordScanner *scanner);

/* Returns the next word, without consuming it, if it starts right here, is plain ASCII and is shorter than a chunk, as
 * nearly all English words are. This costs a fraction of words_next, which must be called when it finds nothing. */
static inline ShortWord words_peek_short(WordScanner *scanner)
{
    if (scanner->end - scanner->at < CHUNK_BYTES && !scanner->in_tail)
        words_move_to_tail(scanner);
    const Chunk bytes = chunk_load(scanner->at), places = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const Chunk letters = (Chunk)((Chunk)((bytes | 0x20) - 'a') < 26), digits = (Chunk)((Chunk)(bytes - '0') < 10);
    const int run = chunk_first_set(~(letters | digits));
    if (run == CHUNK_BYTES)
        return (ShortWord){0};
    /* What stops the run must be ASCII punctuation, which is the word if the run is empty, or a space after a run. */
    const uint8_t stop = scanner->at[run];
    if ((uint8_t)(stop - ' ' - (run == 0)) > '~' - ' ' - (run == 0))
        return (ShortWord){0};
    const int length = run + (run == 0);
    const Chunk lowered = bytes | (letters & (uint8_t)(scanner->lower_case << 5));
    return (ShortWord){lowered & (Chunk)(places < (uint8_t)length), length, length + (scanner->at[length] == ' ')};
}

/* A TextSplitter. Chooses the last word boundary in the second half of the first `limit` bytes. If there is none it
 * splits a word, which is so long that both parts are [UNK]. */
int64_t words_find_split(Text text, int64_t limit);

#endif
