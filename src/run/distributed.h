/* distributed.h: what a session on several ranks does beyond one on a single rank, where each of these does nothing.
 * All ranks make the same calls. */
#ifndef PRETRAIN_RUN_DISTRIBUTED_H
#define PRETRAIN_RUN_DISTRIBUTED_H

#include "run/session.h"

/* In place of session_open_device: starts or finds the ranks, opens this one's device, refuses ranks whose settings
 * differ, and connects the devices. A session that `only_plans` takes the first rank's part alone. */
bool distributed_open(Session *session, bool only_plans, Error *error);
/* In place of session_close. Returns `ok`, having told the others if it is false. */
bool distributed_close(Session *session, bool ok, Error *error);

/* Calls `open` on rank 0, then on one rank of each other machine, then on the rest, so that what must be prepared is
 * prepared once, whether or not the machines share their disks. Then refuses ranks whose data differ. */
bool distributed_open_data(Session *session, bool (*open)(void *context, Error *error), void *context, Error *error);
/* Calls `load` on rank 0 alone, and gives the others its weights and optimizer state. */
bool distributed_load_state(Session *session, bool (*load)(void *context, Error *error), void *context, Error *error);

/* Says whether all ranks hold the same bits in their weights. Waits. */
bool distributed_compare_weights(Session *session, Error *error);

#endif
