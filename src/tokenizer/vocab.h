/* vocab.h: a tokenizer's vocabulary, with its rules and the files that it came from. Read-only once loaded, so safe to
 * share between threads. */
#ifndef PRETRAIN_TOKENIZER_VOCAB_H
#define PRETRAIN_TOKENIZER_VOCAB_H

#include <stdint.h>

#include "util/error.h"
#include "util/text.h"

typedef struct Vocab Vocab;

typedef enum { CASING_AUTO, CASING_LOWER, CASING_KEEP } Casing;

typedef struct {
    int32_t pad, unk, cls, sep, mask; /* unk is -1 if there is none, as a byte-level tokenizer needs none */
} SpecialIds;

/* How the special tokens are spelt, for messages. */
typedef struct {
    char pad[32], unk[32], cls[32], sep[32], mask[32];
} SpecialNames;

enum { VOCAB_MAX_SIZE = 1 << 22 };

/* `path` is a vocab.txt, a tokenizer.json, a vocab.json with merges.txt beside it, a model or shard folder, or a name
 * in the Hugging Face cache. CASING_AUTO uses the casing recorded there, or else infers it from the entries. Another
 * casing overrules that, also in what is saved, and is refused for a tokenizer without BERT's normalizer. Warns if the
 * casing contradicts the entries or the record. */
Vocab *vocab_load(const char *path, Casing casing, Error *error);
/* With CASING_AUTO and no warning, for a vocabulary that is only compared with the one in use. */
Vocab *vocab_load_quietly(const char *path, Error *error);
/* Accepts NULL. */
void vocab_free(Vocab *vocab);

/* Writes the tokenizer's files into an existing folder, for Hugging Face's AutoTokenizer. Those that it was loaded from
 * are copied, and tokenizer_config.json gains only what transformers could not otherwise tell in the new folder, so
 * write the model's config.json first. `model_max_length` is 0 if there is no model. */
bool vocab_save(const Vocab *vocab, const char *folder, int model_max_length, Error *error);
/* The same for architectures whose tokenizer class in transformers reads only tokenizer.json. */
bool vocab_save_as_json(const Vocab *vocab, const char *folder, int model_max_length, Error *error);
/* Writes a trained vocabulary as a single file: a vocab.txt for WordPiece, and otherwise a tokenizer.json. */
bool vocab_save_file(const Vocab *vocab, const char *path, Error *error);
/* Whether a file that starts so is one that vocab_save_file wrote. */
bool vocab_is_trained_file(Text start);
/* Whether vocab_save may write a file of this name. */
bool vocab_owns_file(const char *name);
/* From now on the saved tokenizer_config.json states this model_max_length, even if the rest of it is copied. */
void vocab_set_max_length(Vocab *vocab, int length);

int32_t vocab_size(const Vocab *vocab);
/* As the tokenizer's files spell it. */
const char *vocab_token(const Vocab *vocab, int32_t id);
SpecialIds vocab_special_ids(const Vocab *vocab);
SpecialNames vocab_special_names(const Vocab *vocab);
/* Whether it is one of the SpecialIds. */
bool vocab_is_special(const Vocab *vocab, int32_t id);
/* Fails, naming the part, if the tokenizer has one that is not supported. It can then be used only with token ids. */
bool vocab_check_reads_text(const Vocab *vocab, Error *error);
bool vocab_lower_case(const Vocab *vocab);
bool vocab_is_bpe(const Vocab *vocab);

/* Whether the token seems part of the same word as the token before it. Tokenizing text tells that better. */
bool vocab_continues_word(const Vocab *vocab, int32_t id);
/* The text of some tokens, with a space before each that starts a word, quoted for a terminal. A WordPiece whose word
 * is not among them keeps its "##". The caller frees it. */
char *vocab_decode(const Vocab *vocab, const int32_t *ids, int64_t count);
/* The same for a token that is shown by itself, on one line and with no space before it. */
char *vocab_show_token(const Vocab *vocab, int32_t id);
/* A copy of a prompt in which [MASK] is spelt as this vocabulary's mask token. The caller frees it. */
char *vocab_respell_masks(const Vocab *vocab, Text prompt, int64_t *length);

/* Equal for vocabularies with the same entries in the same order and the same casing, whose ids therefore mean the
 * same. Shards and checkpoints store it. */
uint64_t vocab_fingerprint(const Vocab *vocab);
/* Whether the two also give any text the same ids. */
bool vocab_tokenizes_alike(const Vocab *vocab, const Vocab *other);
/* Whether its first entries are all of `other`'s, with the same rules apart from casing. More entries may follow. */
bool vocab_starts_with(const Vocab *vocab, const Vocab *other);

#endif
