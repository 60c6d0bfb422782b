/* signals.h: the signals that ask a command to stop. A training run saves first. */
#ifndef PRETRAIN_CLI_SIGNALS_H
#define PRETRAIN_CLI_SIGNALS_H

#include "run/loop.h"

/* Once signals are deferred, a second Ctrl-C ends the process at once. */
extern const RunSignals training_signals;

/* From now on, a signal that ends the process first removes its temporary files. Ignored signals stay ignored. */
void signals_remove_temporary_files(void);

#endif
