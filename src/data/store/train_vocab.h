/* train_vocab.h: trains a vocabulary on input files, in a pass of its own. */
#ifndef PRETRAIN_DATA_STORE_TRAIN_VOCAB_H
#define PRETRAIN_DATA_STORE_TRAIN_VOCAB_H

#include "data/input/reader.h"
#include "tokenizer/vocab_trainer.h"

/* `size` is as for vocab_trainer_train. CASING_AUTO is the kind's usual casing. */
Vocab *train_vocab(const Inputs *inputs, const ReadOptions *options, VocabKind kind, int size, Casing casing,
                   Error *error);

#endif
