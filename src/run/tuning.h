/* tuning.h: what the `kernels` key comes to for a session that trains: a saved kernel plan, a cached one or a new one.
 */
#ifndef PRETRAIN_RUN_TUNING_H
#define PRETRAIN_RUN_TUNING_H

#include "run/session.h"

/* Refuses a value that is neither a known word nor a file of plans. Only rank 0's counts. */
bool tuning_check_key(const Session *session, Error *error);

/* Has the back end follow a plan, and leaves all ranks' plans in session->kernel_plans, rank 0's first. Every rank
 * calls it, with an engine that holds nothing yet and may be replaced. Rank 0 names the checkpoint that the run resumes
 * from, or NULL. */
bool tuning_settle(Session *session, const char *checkpoint, Error *error);

#endif
