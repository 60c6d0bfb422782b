/* vocab.h: a tokenizer's vocabulary, with its type and casing. Read-only once loaded, so safe to share between
 * threads. */
#ifndef PRETRAIN_TOKENIZER_VOCAB_H
#define PRETRAIN_TOKENIZER_VOCAB_H

#include <stdint.h>

#include "util/error.h"

typedef struct Vocab Vocab;
typedef struct TokenizerType TokenizerType;

typedef enum { CASING_AUTO, CASING_LOWER, CASING_KEEP } Casing;

typedef struct {
    int32_t pad, unk, cls, sep, mask;
} SpecialIds;

enum { VOCAB_MAX_SIZE = 1 << 22, VOCAB_TOKENIZER_FILES = 4 };

/* The tokenizer files that a folder may hold besides vocab.txt. The first is tokenizer_config.json. */
extern const char *const vocab_tokenizer_files[VOCAB_TOKENIZER_FILES];

/* The type of a vocab.txt, and of a newly trained vocabulary. */
const TokenizerType *tokenizer_type_default(void);

/* `path` is a vocab.txt, a tokenizer.json, a model or shard folder, or a name in the Hugging Face cache. CASING_AUTO
 * uses the casing recorded there, or else infers it from the entries. Warns if the casing contradicts the entries. */
Vocab *vocab_load(const char *path, Casing casing, Error *error);
/* Accepts NULL. */
void vocab_free(Vocab *vocab);

/* Writes the vocabulary and tokenizer_config.json into an existing folder, for Hugging Face's AutoTokenizer. If it was
 * loaded from a folder whose tokenizer has added tokens or custom rules, that folder's files are copied too. */
bool vocab_save(const Vocab *vocab, const char *folder, int model_max_length, Error *error);
/* Also writes tokenizer.json, for architectures whose tokenizer class in transformers reads nothing else. */
bool vocab_save_as_json(const Vocab *vocab, const char *folder, int model_max_length, Error *error);
/* Writes a trained vocabulary as a single file, such as a vocab.txt. */
bool vocab_save_file(const Vocab *vocab, const char *path, Error *error);

int32_t vocab_size(const Vocab *vocab);
const char *vocab_token(const Vocab *vocab, int32_t id);
SpecialIds vocab_special_ids(const Vocab *vocab);
bool vocab_is_special(const Vocab *vocab, int32_t id);
/* Fails if the vocabulary belongs to an unsupported tokenizer, which can be used only with token ids. */
bool vocab_check_reads_text(const Vocab *vocab, Error *error);
/* Whether the token is part of the same word as the token before it. */
bool vocab_continues_word(const Vocab *vocab, int32_t id);
/* The token without the prefix that marks it as continuing a word. */
const char *vocab_token_text(const Vocab *vocab, int32_t id);
bool vocab_lower_case(const Vocab *vocab);
/* Equal for vocabularies with the same entries in the same order, the same model and the same casing. */
uint64_t vocab_fingerprint(const Vocab *vocab);
/* Whether its first entries are all of `other`'s, with the same rules apart from casing. More entries may follow. */
bool vocab_starts_with(const Vocab *vocab, const Vocab *other);
/* Whether vocab_save may write a file of this name. */
bool vocab_owns_file(const char *name);
/* From now on the saved tokenizer_config.json states this model_max_length, even if the rest of it is copied. */
void vocab_set_max_length(Vocab *vocab, int length);

#endif
