/* tokenizer_type.h: the interface that each kind of tokenizer implements. tokenizer_types.c has the table. Code outside
 * src/tokenizer uses tokenizer.h, vocab.h and vocab_trainer.h instead. */
#ifndef PRETRAIN_TOKENIZER_TOKENIZER_TYPE_H
#define PRETRAIN_TOKENIZER_TOKENIZER_TYPE_H

#include <jansson.h>

#include "tokenizer/vocab.h"
#include "util/text.h"

typedef struct LoadedVocab LoadedVocab;
typedef struct WordCounts WordCounts;

typedef enum { ROLE_PAD, ROLE_UNK, ROLE_CLS, ROLE_SEP, ROLE_MASK, ROLE_COUNT } SpecialRole;

struct TokenizerType {
    /* Tokens. */
    const char *special_tokens[ROLE_COUNT];
    bool (*continues_word)(const char *token);
    const char *continuation_prefix; /* that such a token starts with; may be empty */

    /* Text to ids: the normalizer, the pre-tokenizer and the model. `create` builds read-only state for `encode`, which
     * follows tokenizer_encode's contract. All three are NULL for a type that cannot be applied to text. */
    void *(*create)(const Vocab *vocab);
    void (*destroy)(void *state);
    int64_t (*encode)(const void *state, Text text, int32_t *ids, int64_t *invalid_bytes);
    TextSplitter *split; /* where long text can be split without changing its ids */

    /* Loading. `root` is the contents of the tokenizer.json at `path`. */
    bool (*matches_json)(const json_t *root);
    bool (*read_json)(LoadedVocab *loaded, const char *path, const json_t *root, Error *error);

    /* Saving. `save` writes the one file from which the vocabulary can be loaded again, and `file_name` is its name in
     * a folder. Both are NULL if the tokenizer is only ever copied. `to_json` returns a tokenizer.json. */
    const char *file_name;
    bool (*save)(const Vocab *vocab, const char *path, Error *error);
    json_t *(*to_json)(const Vocab *vocab);
    const char *tokenizer_class; /* in tokenizer_config.json */

    /* Training. `count_words` normalizes and pre-tokenizes text, and calls word_counts_add for each word.
     * `warn_about_words` reports text that this tokenizer would lose, and may be NULL. `train` returns at most `size`
     * entries, and adds none for a piece that occurs fewer than `min_frequency` times. */
    void (*count_words)(WordCounts *counts, Text text);
    void (*warn_about_words)(const WordCounts *counts);
    Vocab *(*train)(const WordCounts *counts, int size, int64_t min_frequency, Error *error);
};

/* The first row of the table that matches a tokenizer.json, or NULL. */
const TokenizerType *tokenizer_type_for_json(const json_t *root);

/* Stands in for a model's tokenizer that no row matches. It works with token ids, but not with text. */
extern const TokenizerType unsupported_tokenizer;

#endif
