/* saver.h: checkpoints that are written while training goes on. The state is copied to host memory during the next
 * step's passes, and a thread writes the files from there. One checkpoint is under way at a time. */
#ifndef PRETRAIN_RUN_CHECKPOINT_SAVER_H
#define PRETRAIN_RUN_CHECKPOINT_SAVER_H

#include "run/checkpoint/series.h"
#include "run/report/metrics.h"
#include "run/session.h"

typedef struct Saver Saver;

/* The series is the saver's until saver_finish or saver_destroy returns. */
Saver *saver_create(Session *session, Series *series, Metrics *metrics);
/* Waits for any files that are being written, and warns if that fails. */
void saver_destroy(Saver *saver);

/* Saves the engine as it is after the queued work, and then prunes older checkpoints. With
 * `last`, or where the host has no memory for a copy, the files are written before this returns. */
bool saver_save(Saver *saver, const CheckpointState *state, bool last, Error *error);
/* To be called once a step is queued: hands the copy to the thread, and reports a write that has failed. */
bool saver_advance(Saver *saver, Error *error);
/* Waits for the checkpoint that is under way, if any. */
bool saver_finish(Saver *saver, Error *error);

#endif
