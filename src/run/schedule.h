/* schedule.h: the learning rate of each step, as transformers' schedulers give it. */
#ifndef PRETRAIN_RUN_SCHEDULE_H
#define PRETRAIN_RUN_SCHEDULE_H

#include "config/config.h"

/* `step` counts from 1, and the config is resolved. */
double schedule_rate(const Config *config, int64_t step);

/* For something that happens every `every` steps; 0 means never. */
static inline bool schedule_is_due(int64_t step, int every)
{
    return every && step % every == 0;
}

#endif
