/* trial_process.h: running kernel trials (kernels/cuda/trials.h) in a process that may crash or hang. */
#ifndef PRETRAIN_DEVICE_TRIAL_PROCESS_H
#define PRETRAIN_DEVICE_TRIAL_PROCESS_H

#include "kernels/cuda/trials.h"

/* The process is this binary, started with this word alone, and it then calls trial_process_serve. */
#define TRIAL_PROCESS_COMMAND "try-kernels"

/* Fills in the sites' candidates and winners. A candidate that ends the process, or outlasts its patience, gets that
 * verdict, and a new process goes on. False if the trials could not be finished. */
bool trial_process_run(const GpuOptions *options, const Batch *batch, Site *sites, int count, Error *error);

/* Returns only if no trials await it on standard input. */
bool trial_process_serve(Error *error);

#endif
