/* vocab_json.h: between a Vocab and the contents of a tokenizer.json. The messages do not name the file. */
#ifndef PRETRAIN_TOKENIZER_VOCAB_JSON_H
#define PRETRAIN_TOKENIZER_VOCAB_JSON_H

#include "tokenizer/vocab_internal.h"

/* Reads the entries, the added tokens and the model, and keeps what is left of `root` as the rules. `lines` may be
 * NULL. It is a vocab.txt from beside the file, whose repeated lines are gaps in the JSON's ids. */
bool vocab_json_read(Vocab *vocab, json_t *root, const Vocab *lines, Error *error);
/* Reads {"token": id}, which is how older versions of transformers store the tokens that follow the vocabulary's. */
bool vocab_json_read_added_ids(Vocab *vocab, json_t *ids, Error *error);
/* The TokenFlag bits of an added token, from an object with its options. */
uint8_t vocab_json_token_flags(const json_t *token);

/* The rules of a vocab.json with merges.txt, which are GPT-2's. */
json_t *vocab_json_byte_level_rules(void);

/* A whole tokenizer.json. The type must not be NULL. */
json_t *vocab_json_write(const Vocab *vocab);

#endif
