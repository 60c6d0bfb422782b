/* pre_tokenizer.h: the "pre_tokenizer" of a tokenizer.json, which splits normalized text into the words that the model
 * sees. Read-only, so safe to share between threads. */
#ifndef PRETRAIN_TOKENIZER_PRE_TOKENIZER_H
#define PRETRAIN_TOKENIZER_PRE_TOKENIZER_H

#include <jansson.h>

#include "tokenizer/aligned_text.h"
#include "util/error.h"

enum { PRE_TOKENIZER_MAX_STEPS = 16 };

typedef struct PreTokenizer PreTokenizer;

/* Accepts NULL and null, which leave text whole. On failure the message names what is not supported. Release it with
 * free. */
PreTokenizer *pre_tokenizer_read(const json_t *json, Error *error);

/* Equal for the same steps, however they are spelt. */
uint64_t pre_tokenizer_hash(const PreTokenizer *pre_tokenizer);

/* One thread's way from text to its words. Zero the buffers to begin with. */
typedef struct {
    void (*take_word)(void *context, const AlignedText *word); /* it is not empty, and lives until this returns */
    void *context;
    AlignedBuffer buffers[PRE_TOKENIZER_MAX_STEPS];
} WordSink;

/* Needs character_classes_prepare. */
void pre_tokenizer_split(const PreTokenizer *pre_tokenizer, const AlignedText *text, WordSink *sink);

#endif
