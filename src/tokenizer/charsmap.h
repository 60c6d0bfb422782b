/* charsmap.h: SentencePiece's precompiled table of replacements, which tokenizer.json calls Precompiled. */
#ifndef PRETRAIN_TOKENIZER_CHARSMAP_H
#define PRETRAIN_TOKENIZER_CHARSMAP_H

#include "tokenizer/aligned_text.h"

/* No replacement is longer. */
enum { CHARSMAP_MAX_REPLACEMENT_BYTES = 64 };

typedef struct Charsmap Charsmap;

/* NULL if the table is damaged. */
Charsmap *charsmap_read(Text base64);
/* Accepts NULL. */
void charsmap_free(Charsmap *map);

void charsmap_apply(const Charsmap *map, Rewrite *rewrite);

#endif
