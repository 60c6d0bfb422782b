/* wordpiece_trainer.h: learns a WordPiece vocabulary from text, the same one on every run. */
#ifndef PRETRAIN_TOKENIZER_WORDPIECE_TRAINER_H
#define PRETRAIN_TOKENIZER_WORDPIECE_TRAINER_H

#include "data/input/reader.h"

enum { LEARNER_MIN_SIZE = 8, LEARNER_DEFAULT_SIZE = 30522 };

/* Gives `size` entries, or fewer if every word is one before that. With a `size` of 0 it also stops, short of the
 * default, at pieces that occur only once. The special tokens are entries 0 to 4. CASING_AUTO lowers the case. */
Vocab *learner_learn(const Inputs *inputs, const ReadOptions *options, int size, Casing casing, Error *error);

#endif
