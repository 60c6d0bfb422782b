/* progress.h: what a training run tells the user on standard error. */
#ifndef PRETRAIN_TRAIN_PROGRESS_H
#define PRETRAIN_TRAIN_PROGRESS_H

#include "train/metrics.h"
#include "train/session.h"

/* The data, the batch and the schedule, with a warning for each thing that looks unintended. */
void progress_describe_run(const Session *session);
void progress_print_step(const Session *session, const StepMetrics *line);

#endif
