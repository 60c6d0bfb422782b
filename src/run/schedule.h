/* schedule.h: the learning rate of each step, as transformers' schedulers give it. */
#ifndef PRETRAIN_RUN_SCHEDULE_H
#define PRETRAIN_RUN_SCHEDULE_H

#include "config/config.h"

/* Puts numbers in place of `auto`, and refuses phases that overlap. With `steps = auto`, the decay is left to
 * deadline.h, and the rate stays at its peak until then. */
bool schedule_resolve(Config *config, Error *error);
/* `step` counts from 1, and the config is resolved. */
double schedule_rate(const Config *config, int64_t step);

#endif
