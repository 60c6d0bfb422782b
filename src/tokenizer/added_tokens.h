/* added_tokens.h: finds a vocabulary's added tokens in text, leftmost and longest first. Read-only once created. */
#ifndef PRETRAIN_TOKENIZER_ADDED_TOKENS_H
#define PRETRAIN_TOKENIZER_ADDED_TOKENS_H

#include "tokenizer/pattern.h"
#include "tokenizer/vocab.h"

typedef struct AddedTokens AddedTokens;

/* Holds the tokens that are matched in `normalized` text, or else those that are matched before. Without
 * `match_special`, special tokens are passed over. Returns NULL if nothing could ever match. */
AddedTokens *added_tokens_create(const Vocab *vocab, bool normalized, bool match_special);
/* Accepts NULL. */
void added_tokens_destroy(AddedTokens *tokens);

/* The length of the longest token that reaches from one word into the next, or 0. Accepts NULL. */
int64_t added_tokens_reach(const AddedTokens *tokens);

/* Zero all but the text to begin with. */
typedef struct {
    Text text;
    Match before; /* the plain text between the previous token and this one, which may be empty */
    int32_t id;   /* of the token */
    int64_t start;

    int64_t searched, taken; /* the second includes whitespace that a token took with it */
    int64_t whitespace_end;  /* of the last run that one did, so that no run is scanned twice */
} AddedTokenSearch;

/* Finds the next token. At the end it returns false, with the rest of the text in `before`. Accepts NULL tokens. Unless
 * no token has any option, the text must be valid UTF-8. */
bool added_tokens_next(const AddedTokens *tokens, AddedTokenSearch *search);

#endif
