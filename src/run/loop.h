/* loop.h: the step loop of a training run. */
#ifndef PRETRAIN_RUN_LOOP_H
#define PRETRAIN_RUN_LOOP_H

#include "run/checkpoint/run_folder.h"
#include "run/session.h"

/* The step at which this start of the program leaves, unless something stops it sooner. */
int64_t loop_last_step(const Config *config);

/* Trains from the step after state->step, saves, and says why it stopped. `state` is what each checkpoint records, and
 * is kept up to date. time_limit counts from `start_seconds`, a value of clock_seconds. */
bool loop_run(Session *session, RunFolder *folder, CheckpointState *state, double start_seconds, Error *error);
/* The part of every rank but the first: the same steps and evaluations from the one after `step`, and nothing else. */
bool loop_follow(Session *session, int64_t step, double start_seconds, Error *error);

#endif
