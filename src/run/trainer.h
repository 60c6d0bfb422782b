/* trainer.h: a whole training run, new or resumed. */
#ifndef PRETRAIN_RUN_TRAINER_H
#define PRETRAIN_RUN_TRAINER_H

#include "run/loop.h"

/* True when the run is done, or has stopped cleanly with a checkpoint. */
bool trainer_run(const Config *settings, const RunSignals *signals, Error *error);
/* Makes the same checks, prints the plan, and changes nothing. */
bool trainer_dry_run(const Config *settings, Error *error);

#endif
