/* tuning.h: kernel autotuning. Resolves the `kernels` key of a training session to a saved kernel plan, a cached one or
 * a new one. */
#ifndef PRETRAIN_RUN_TUNING_H
#define PRETRAIN_RUN_TUNING_H

#include "run/session.h"

/* Refuses a value that is neither a known word nor a file of plans. Only rank 0's value is used. */
bool tuning_check_key(const Session *session, Error *error);

/* Applies a plan to the back end, and stores all ranks' plans in session->kernel_plans, rank 0's first. Every rank
 * calls it, with an engine that holds nothing yet and may be replaced. Rank 0 names the checkpoint that the run resumes
 * from, or NULL. */
bool tuning_choose_kernels(Session *session, const char *checkpoint, Error *error);

#endif
