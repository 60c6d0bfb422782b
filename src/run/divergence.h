/* divergence.h: tells a run that has diverged from one that has had a bad step, and healthy weights from blown-up ones.
 */
#ifndef PRETRAIN_RUN_DIVERGENCE_H
#define PRETRAIN_RUN_DIVERGENCE_H

#include "run/session.h"

typedef struct {
    const Session *session;
    double loss_limit; /* a task's mean loss above this is divergence, not noise; 0 until a step has had labels */
    int failed_steps;  /* in a row: above the limit, or skipped with no loss scale left to lower */
    void *probe_block;
    Batch probe; /* one training row, kept in memory because the shards may be what has failed */
} Divergence;

typedef enum { WEIGHTS_HEALTHY, WEIGHTS_BLOWN_UP, WEIGHTS_UNUSABLE } WeightsHealth;

/* `loss_limit` is that of the run's earlier starts, or 0. Close it whatever the result. */
bool divergence_open(Divergence *divergence, const Session *session, double loss_limit, Error *error);
void divergence_close(Divergence *divergence);

/* The limit for a run whose first step had this loss. */
double divergence_limit(const Session *session, double first_loss);
/* Logs a skipped or failed step, and fails after several in a row. */
bool divergence_check_step(Divergence *divergence, int64_t step, const StepReport *report, Error *error);
bool divergence_has_failed(const Divergence *divergence);
/* No step has checked the latest update yet, so this evaluates one row, and waits for it. Weights are unusable if the
 * loss is not finite or the device has failed. Unless they are healthy, the error says why. */
WeightsHealth divergence_check_weights(const Divergence *divergence, Error *error);

#endif
