/* training_data.h: the training and evaluation corpora of a run, and their caches in its folder. */
#ifndef PRETRAIN_RUN_TRAINING_DATA_H
#define PRETRAIN_RUN_TRAINING_DATA_H

#include "run/session.h"

/* Opens the session's training corpus, and its evaluation corpus if the run has one. A `dry` run writes nothing in the
 * run's folder. */
bool training_data_open(Session *session, bool dry, Error *error);

#endif
