/* summary.h: what a run is about to do. */
#ifndef PRETRAIN_RUN_REPORT_SUMMARY_H
#define PRETRAIN_RUN_REPORT_SUMMARY_H

#include "run/estimate.h"

/* The data, the batch and the schedule, on standard error. */
void summary_log(const Session *session);
/* The same with the model, its memory and the time that it will take, as a table on standard output. */
void summary_print_plan(const Session *session, int64_t first_step, const Estimate *estimate);
/* A warning for each thing that looks unintended. */
void summary_warn(const Session *session);
/* Only the warnings that depend on the number of steps, for when `steps = auto` has chosen it. */
void summary_warn_of_length(const Session *session);

#endif
