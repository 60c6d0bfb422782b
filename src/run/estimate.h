/* estimate.h: how long a training step takes, before the run has taken any. */
#ifndef PRETRAIN_RUN_ESTIMATE_H
#define PRETRAIN_RUN_ESTIMATE_H

#include "run/session.h"

typedef struct {
    double step_seconds;
    char basis[160]; /* where the figure comes from, in words */
} Estimate;

/* For a dry run, after session_plan. A run that `resumes` has logged its speed. Otherwise the figure follows from the
 * FLOPs and the device's matmul rate, which takes a moment to measure if its peak is unknown. */
bool estimate_without_training(const Session *session, bool resumes, Estimate *estimate, Error *error);
/* Times a micro-batch and an update, or whole steps if they are short, and replaces the engine with a fresh one. All
 * ranks call it, before the weights are loaded.
 */
bool estimate_by_timing(Session *session, double *step_seconds, Error *error);

#endif
