/* special_tokens.h: which entry has which role, from wherever a tokenizer's files say so. */
#ifndef PRETRAIN_TOKENIZER_SPECIAL_TOKENS_H
#define PRETRAIN_TOKENIZER_SPECIAL_TOKENS_H

#include "tokenizer/vocab_internal.h"

/* "pad_token" and so on, as tokenizer_config.json and special_tokens_map.json name the roles. */
extern const char *const special_token_keys[ROLE_COUNT];

/* Sets vocab->roles, and flags every token that the files call special. `map` is special_tokens_map.json, or NULL.
 * Fails if a role that training needs has no entry. The message does not name the file. */
bool special_tokens_find(Vocab *vocab, const json_t *map, Error *error);

/* Whether the post-processor puts any token around a text. */
bool special_tokens_have_template(const Vocab *vocab);

#endif
