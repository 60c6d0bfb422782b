/* tokenizer_type.h: the interface of a tokenizer's model, which splits a word into pieces. tokenizer_types.c has the
 * table. Code outside src/tokenizer uses tokenizer.h, vocab.h and vocab_trainer.h instead. */
#ifndef PRETRAIN_TOKENIZER_TOKENIZER_TYPE_H
#define PRETRAIN_TOKENIZER_TOKENIZER_TYPE_H

#include <jansson.h>

#include "tokenizer/trie.h"
#include "tokenizer/vocab.h"

typedef struct {
    int32_t id;
    int32_t start; /* a byte of the word */
} Piece;

enum { MODEL_SCRATCH_BYTES = 32 };

typedef struct {
    const char *name;   /* model.type in tokenizer.json */
    const char *fields; /* of `model`, separated by spaces; any other is not supported */

    /* Fills vocab->model, once the entries are read. Calls vocab_refuse_text for what it cannot follow. */
    void (*read_json)(Vocab *vocab, const json_t *model);
    /* Adds what Vocab.rules leaves out: "vocab" and any "merges". */
    void (*write_json)(const Vocab *vocab, json_t *model);

    /* Builds read-only state for encode_word, which must give only the ids that are `usable`, and the unknown token. */
    void *(*create)(const Vocab *vocab, const bool *usable);
    void (*destroy)(void *state);
    /* Returns the number of pieces, which is at most the word's length. The word is valid UTF-8, not empty, and may be
     * megabytes long. `scratch` has MODEL_SCRATCH_BYTES for each of its bytes, and for one more. */
    int64_t (*encode_word)(const void *state, Text word, Piece *pieces, void *scratch);
} TokenizerType;

extern const TokenizerType wordpiece_tokenizer, bpe_tokenizer, unigram_tokenizer;

/* The row of the table for the "model" of a tokenizer.json, or NULL. */
const TokenizerType *tokenizer_type_for_json(const json_t *model);

/* These are for the types. */

/* The usable entries, with their ids as values. */
Trie tokenizer_type_trie(const Vocab *vocab, const bool *usable);
/* A write_json that makes "vocab" an object of ids. */
void tokenizer_type_write_ids(const Vocab *vocab, json_t *model);

/* The ids of <0x00> to <0xFF>, or -1 where the model does not fall back on such an entry. */
typedef struct {
    int32_t ids[UINT8_MAX + 1];
} ByteFallback;

ByteFallback byte_fallback_create(const Vocab *vocab);
/* Whether every byte of the text has an entry. */
bool byte_fallback_covers(const ByteFallback *fallback, Text text);

#endif
