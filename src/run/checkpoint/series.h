/* series.h: the checkpoints in a run's folder, and the links `latest` and `best` to two of them. */
#ifndef PRETRAIN_RUN_CHECKPOINT_SERIES_H
#define PRETRAIN_RUN_CHECKPOINT_SERIES_H

#include "run/checkpoint/checkpoint.h"

typedef struct Series Series;

/* Lists the checkpoints of the run in `folder`, which need not exist. Changes nothing. */
Series *series_open(const char *folder, Error *error);
/* Accepts NULL. */
void series_close(Series *series);

int series_count(const Series *series);
/* `age` 0 is the newest. The caller frees the path. */
char *series_path(const Series *series, int age);
bool series_has_step(const Series *series, int64_t step);
BestCheckpoint series_best(const Series *series);
/* The path to give the user for a step's checkpoint: the link of this name if it leads there, or else the checkpoint's
 * own. The caller frees it. */
char *series_shown_path(const Series *series, const char *link_name, int64_t step);

/* Makes `state` the run's newest. Removes what a killed run has left, renames the later checkpoints, which were passed
 * over, to step-N.damaged, and repairs the links. The caller must hold the folder's lock. */
bool series_rewind(Series *series, const CheckpointState *state, Error *error);
/* The checkpoint appears atomically. Only then are older ones pruned. */
bool series_save(Series *series, const CheckpointState *state, const Parameters *parameters, const Vocab *vocab,
                 Error *error);

#endif
