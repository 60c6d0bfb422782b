/* deadline.h: when a run with `steps = auto` must begin its decay, so that it ends when the time is up. Arithmetic
 * only. */
#ifndef PRETRAIN_RUN_DEADLINE_H
#define PRETRAIN_RUN_DEADLINE_H

#include "config/config.h"

/* The speed that this invocation has measured. Times are by clock_seconds. */
typedef struct {
    double ends;                     /* when the run's time is up */
    int64_t first_step, latest_step; /* that have finished, or 0; the first is left out, as it loads kernels */
    double first_ended, latest_ended;
    double evaluating_seconds; /* total between those two steps */
    double evaluation_seconds; /* of the latest evaluation, or 0 */
    double evaluation_steps;   /* the rows of an evaluation, in steps */
    int64_t checkpoint_bytes;
} Deadline;

void deadline_note_step(Deadline *deadline, int64_t step, double ended);
/* Records an evaluation that followed the latest step. */
void deadline_note_evaluation(Deadline *deadline, double seconds);

/* What the decay should be if it began after `step`. */
double deadline_wanted_decay(const Config *config, int64_t step);
/* The length of the decay if it must begin right after `step`, which is queued, and otherwise 0. */
int deadline_decay_steps(const Deadline *deadline, const Config *config, int64_t step);

#endif
