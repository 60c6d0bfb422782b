/* loop.h: the step loop, which every rank runs. */
#ifndef PRETRAIN_RUN_LOOP_H
#define PRETRAIN_RUN_LOOP_H

#include "run/recorder.h"

enum { RUN_SIGNAL_LIMIT = 32 }; /* above the number of any standard signal */

/* How a run handles the signals that ask it to save and exit. The command layer installs the handlers. */
typedef struct {
    /* During start-up there is nothing to save, so a signal ends the process with status 0. */
    void (*exit_on_signal)(void);
    /* From now on a signal is only recorded. With `prints`, the handler also tells the user. */
    void (*defer_signals)(bool prints);
    /* The number of the signal that has come, or 0. */
    int (*pending)(void);
    const char *const *names; /* such as "SIGINT", by number */
} RunSignals;

typedef struct {
    int64_t step;         /* the last one already taken */
    double start_seconds; /* by clock_seconds; time_limit counts from here */
    const RunSignals *signals;
    Recorder *recorder; /* NULL on every rank but rank 0 */
} LoopOptions;

/* The step after which this process exits, unless something stops it sooner. */
int64_t loop_last_step(const Config *config);

/* Trains until the last step, the time limit or a signal, and saves. Stores the key or the signal that ended it in
 * `reason`. After a failure, healthy weights are saved too if that is possible. */
bool loop_run(Session *session, const LoopOptions *options, const char **reason, Error *error);

#endif
