/* model_vocab.h: whether a vocabulary suits the model that will use it. */
#ifndef PRETRAIN_RUN_MODEL_VOCAB_H
#define PRETRAIN_RUN_MODEL_VOCAB_H

#include "run/plan.h"
#include "tokenizer/vocab.h"

/* Checks it against vocab_size. `source` is where it came from. */
bool model_vocab_check_size(const Config *config, const Vocab *vocab, const char *source, Error *error);
/* Also checks it against the model of `init`, if there is one, and tells the plan which entries the model knows. A
 * longer context is recorded in the vocabulary's files. */
bool model_vocab_check(Plan *plan, Vocab *vocab, const char *source, Error *error);

#endif
