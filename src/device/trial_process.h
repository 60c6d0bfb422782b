/* trial_process.h: running kernel trials (kernels/cuda/trials.h) in a child process, since one may crash or hang. */
#ifndef PRETRAIN_DEVICE_TRIAL_PROCESS_H
#define PRETRAIN_DEVICE_TRIAL_PROCESS_H

#include "kernels/cuda/trials.h"
#include "util/meter.h"

/* TRIAL_KILLED is by a signal from outside, which says nothing about the kernel. */
typedef enum { TRIAL_DONE, TRIAL_CRASHED, TRIAL_HUNG, TRIAL_KILLED } TrialExit;

/* Starts one child on `file`, the shared memory that holds `trials`, and waits for it while updating `meter`. Kills a
 * child whose heartbeat stops. False if none could be started. */
typedef bool TrialRunner(int file, const Trials *trials, Meter *meter, TrialExit *result, Error *error);

/* The command layer calls this first. Without a runner, trial_process_run fails. */
void trial_process_set_runner(TrialRunner *runner);

/* Fills in the sites' candidates and winners. A candidate that crashes or hangs the child gets that verdict, and a new
 * child goes on with the rest. False if the trials could not be finished. */
bool trial_process_run(const GpuOptions *options, const Batch *batch, Site *sites, int count, Error *error);

/* In the child: maps the parent's trials. NULL if `file` is anything else. */
Trials *trial_process_attach(int file);

#endif
