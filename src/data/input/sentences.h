/* sentences.h: where sentences end in running text. This only decides where examples and segments are split, never
 * the tokens, so a simple rule is enough. */
#ifndef PRETRAIN_DATA_INPUT_SENTENCES_H
#define PRETRAIN_DATA_INPUT_SENTENCES_H

#include "util/text.h"

/* The length of the first sentence, which is the whole text if no second one begins in it. */
int64_t sentence_length(Text text);

#endif
