/* corpora.h: small vocabularies and corpora for the tests of the data path. All work in the current folder. */
#ifndef PRETRAIN_TESTS_DATA_CORPORA_H
#define PRETRAIN_TESTS_DATA_CORPORA_H

#include "data/rows/sampler.h"
#include "data/store/prepare.h"
#include "tests/support/fixture.h"
#include "tokenizer/tokenizer.h"

#define assert_ok(ok, error) corpora_assert_ok(ok, error, __FILE__, __LINE__)
void corpora_assert_ok(bool ok, const Error *error, const char *file, int line);
#define assert_between(value, least, most) corpora_assert_between(value, least, most, __FILE__, __LINE__)
void corpora_assert_between(double value, double least, double most, const char *file, int line);

void write_bytes(const char *path, const void *bytes, int64_t size_bytes);
void flip_bit(const char *path, int64_t offset);

/* The ids of [PAD], [UNK], [CLS], [SEP] and [MASK] in every vocabulary here. */
enum { PAD, UNK, CLS, SEP, MASK, FIRST_WORD };

/* Writes the special tokens and then the space-separated `entries` to vocab.txt, and loads that. */
Vocab *make_vocab(const char *entries, Casing casing);
/* "one two three four five six ##s" and punctuation, in that order, uncased. */
Vocab *make_number_vocab(void);
enum { ONE = FIRST_WORD, TWO, THREE, FOUR, FIVE, SIX, PLURAL, POINT };

/* A text's tokens, with a space between them. They live until the next call. */
const char *pieces_of(const Vocab *vocab, const char *text, SpecialTokens specials);

/* The tokens, with " " between words, " | " between sentences and " || " between documents. The caller frees it. */
char *render_dataset(const Dataset *dataset);
/* Prepares `input` with the number vocabulary. Gives the tokens as render_dataset does, or else the error. The text
 * lives until the next call. `report` may be NULL. */
const char *read_back(const char *input, ReadOptions read, PrepareReport *report);
/* The same for a file that it first writes. */
const char *read_back_text(const char *path, const char *text);

/* A corpus in which token i has the id FIRST_WORD + i, so that an id tells where it came from. */
typedef struct {
    int64_t tokens;
    int mean_document_tokens;
    int64_t shard_tokens; /* 0 is the default */
    uint64_t seed;
} NumberedShape;

/* Returns the boundaries, with one more for the end, which the caller frees. */
uint8_t *write_numbered_corpus(const char *folder, NumberedShape shape);
Dataset *open_dataset(const char *path);
/* The message of the error that opening must give. It lives until the next call. */
const char *open_error(const char *path);

#endif
