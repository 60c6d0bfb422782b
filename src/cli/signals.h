/* signals.h: SIGINT, SIGTERM and SIGUSR1, which ask a training run to save and exit. */
#ifndef PRETRAIN_CLI_SIGNALS_H
#define PRETRAIN_CLI_SIGNALS_H

#include "run/loop.h"

/* Once signals are deferred, a second Ctrl-C ends the process at once. */
extern const RunSignals training_signals;

#endif
