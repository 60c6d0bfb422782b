/* deadline.h: when a run with `steps = auto` must begin its decay, to end it as the time does. Arithmetic only. */
#ifndef PRETRAIN_TRAIN_DEADLINE_H
#define PRETRAIN_TRAIN_DEADLINE_H

#include "config/config.h"

typedef struct {
    double seconds_left;
    double step_seconds;     /* so far, with evaluations and checkpoints */
    double evaluation_steps; /* the rows of an evaluation, in steps */
    int64_t checkpoint_bytes;
} Outlook;

/* The length of the decay if it must begin right after `step`, and otherwise 0. */
int deadline_decay_steps(const Config *config, int64_t step, Outlook outlook);

#endif
