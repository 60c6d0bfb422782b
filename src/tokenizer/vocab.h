/* vocab.h: a WordPiece vocabulary and its casing. Read-only once loaded, so safe to share between threads. */
#ifndef PRETRAIN_TOKENIZER_VOCAB_H
#define PRETRAIN_TOKENIZER_VOCAB_H

#include <stdint.h>

#include "util/error.h"

typedef struct Vocab Vocab;

typedef enum { CASING_AUTO, CASING_LOWER, CASING_KEEP } Casing;

typedef struct {
    int32_t pad, unk, cls, sep, mask;
} SpecialIds;

enum { VOCAB_MAX_SIZE = 1 << 22, VOCAB_TOKENIZER_FILES = 4 };

/* What a folder may hold of a tokenizer beside vocab.txt. The first is tokenizer_config.json. */
extern const char *const vocab_tokenizer_files[VOCAB_TOKENIZER_FILES];

/* `path` is a vocab.txt, a tokenizer.json, a model or shard folder, or a name in the Hugging Face cache. CASING_AUTO
 * takes what is recorded there, or else what the entries show. A casing that contradicts the entries gets a warning. */
Vocab *vocab_load(const char *path, Casing casing, Error *error);
/* Accepts NULL. */
void vocab_free(Vocab *vocab);

/* Writes vocab.txt and tokenizer_config.json into an existing folder, as Hugging Face's tokenizer reads them. A
 * vocabulary from a folder whose tokenizer has added tokens or rules of its own takes that folder's files along. */
bool vocab_save(const Vocab *vocab, const char *folder, int model_max_length, Error *error);
/* The same and tokenizer.json, which is all that transformers reads for a ModernBERT. */
bool vocab_save_as_json(const Vocab *vocab, const char *folder, int model_max_length, Error *error);
/* Writes the entries alone, one a line. */
bool vocab_save_entries(const Vocab *vocab, const char *path, Error *error);

int32_t vocab_size(const Vocab *vocab);
const char *vocab_token(const Vocab *vocab, int32_t id);
SpecialIds vocab_special_ids(const Vocab *vocab);
bool vocab_is_special(const Vocab *vocab, int32_t id);
/* Refuses a vocabulary from a model folder whose tokenizer is not WordPiece. That serves for token ids alone. */
bool vocab_check_reads_text(const Vocab *vocab, Error *error);
/* Whether the entry goes on with the word before it, as a "##" piece does. */
bool vocab_continues_word(const Vocab *vocab, int32_t id);
/* The token without the prefix that marks it as continuing a word. */
const char *vocab_token_text(const Vocab *vocab, int32_t id);
bool vocab_lower_case(const Vocab *vocab);
/* Equal for vocabularies with the same entries in the same order and the same casing. */
uint64_t vocab_fingerprint(const Vocab *vocab);

#endif
