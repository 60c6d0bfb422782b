/* casing.h: whether a tokenizer lower-cases text. Only BERT's normalizer has a setting for that, which a caller may
 * overrule; any other does what its steps say. */
#ifndef PRETRAIN_TOKENIZER_CASING_H
#define PRETRAIN_TOKENIZER_CASING_H

#include "tokenizer/vocab_internal.h"

/* Takes `requested`, or else what the files record, or else what the entries suggest, and writes it into the rules and
 * the config. Fails if the casing cannot be as requested. Unless `quiet`, gives one warning if the three disagree. */
bool casing_decide(Vocab *vocab, Casing requested, bool quiet, Error *error);

#endif
