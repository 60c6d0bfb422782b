/* normalizer.h: the "normalizer" of a tokenizer.json. Read-only, so safe to share between threads. */
#ifndef PRETRAIN_TOKENIZER_NORMALIZER_H
#define PRETRAIN_TOKENIZER_NORMALIZER_H

#include <jansson.h>

#include "tokenizer/aligned_text.h"
#include "util/error.h"

typedef struct Normalizer Normalizer;

/* Accepts NULL and null, which change no text. On failure the message names what is not supported. */
Normalizer *normalizer_read(const json_t *json, Error *error);
/* Accepts NULL. */
void normalizer_free(Normalizer *normalizer);

/* Equal for the same steps, however they are spelt. BertNormalizer's casing is left out. */
uint64_t normalizer_hash(const Normalizer *normalizer);

/* The result is `text`, a part of it, or the contents of one of the buffers. Needs character_classes_prepare. */
AlignedText normalizer_apply(const Normalizer *normalizer, AlignedText text, AlignedBuffer buffers[2]);

#endif
