/* training_data.h: the training and evaluation corpora of a run, and their caches in its folder. */
#ifndef PRETRAIN_RUN_TRAINING_DATA_H
#define PRETRAIN_RUN_TRAINING_DATA_H

#include "run/session.h"

/* Opens the session's training corpus, and its evaluation corpus if the run has one. What an earlier start cached stays
 * as it is. A `dry` run writes nothing in the run's folder. */
bool training_data_open(Session *session, bool dry, Error *error);
/* Replaces the cached shards by those that opening prepared. Every rank calls it, after its last check and before its
 * loader starts. Without it, closing the session removes the new shards instead. */
bool training_data_commit(Session *session, Error *error);
/* For a resume that is refused because the text has changed: if the cache still holds the data of this fingerprint,
 * adds to the error how to go on with that. */
void training_data_suggest_cache(const Session *session, uint64_t fingerprint, Error *error);

#endif
