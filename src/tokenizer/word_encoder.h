/* word_encoder.h: one thread's use of a model. It remembers the pieces of recent words, since most words come again. */
#ifndef PRETRAIN_TOKENIZER_WORD_ENCODER_H
#define PRETRAIN_TOKENIZER_WORD_ENCODER_H

#include "tokenizer/tokenizer_type.h"

typedef struct WordEncoder WordEncoder;

/* `model` is what the type's `create` returned. */
WordEncoder *word_encoder_create(const TokenizerType *type, const void *model);
/* Accepts NULL. */
void word_encoder_destroy(WordEncoder *encoder);

/* The pieces are valid until the next call. */
const Piece *word_encoder_run(WordEncoder *encoder, Text word, int64_t *count);

#endif
