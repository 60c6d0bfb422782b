/* divergence.h: tells a run that has diverged from one that has had a bad step. */
#ifndef PRETRAIN_RUN_DIVERGENCE_H
#define PRETRAIN_RUN_DIVERGENCE_H

#include "engine/engine.h"

/* Start as {.classes = ..., .is_fp16 = ...}. It watches the loss of the first group of slots. */
typedef struct {
    int32_t classes; /* of that group's head */
    bool is_fp16;
    double loss_limit; /* a mean loss above this is divergence, not noise; 0 until a step has had labels */
    int failed_steps;  /* in a row: above the limit, or skipped with no loss scale left to lower */
} Divergence;

/* Logs a skipped or failed step, and fails after several in a row. */
bool divergence_check_step(Divergence *divergence, int64_t step, const StepReport *report, Error *error);
bool divergence_check_finite(const Divergence *divergence, const Losses *losses, Error *error);
bool divergence_exceeds_limit(const Divergence *divergence, const Losses *losses);

#endif
