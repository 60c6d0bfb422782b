/* distributed.h: the extra start-up and shutdown work of a session on several ranks. On one rank there is no
 * communication. All ranks make the same calls. */
#ifndef PRETRAIN_RUN_DISTRIBUTED_H
#define PRETRAIN_RUN_DISTRIBUTED_H

#include "run/session.h"

/* In place of session_open_device: starts or finds the ranks, opens this one's device, refuses ranks whose settings
 * differ, and connects the devices. With `only_plans`, for a dry run, this process acts as rank 0 and starts no
 * others. */
bool distributed_open(Session *session, bool only_plans, Error *error);
/* In place of session_close. Returns `ok`, having told the others if it is false. */
bool distributed_close(Session *session, bool ok, Error *error);

/* Calls `open` on rank 0, then on one rank of each other machine, then on the rest, so that what must be prepared is
 * prepared once, whether or not the machines share their disks. Then refuses ranks whose data differ. */
bool distributed_open_data(Session *session, bool (*open)(void *context, Error *error), void *context, Error *error);
/* Calls `load` on rank 0 alone, and gives the others its weights and optimizer state. */
bool distributed_load_state(Session *session, bool (*load)(void *context, Error *error), void *context, Error *error);

/* Logs whether all ranks hold bit-identical weights. Waits for the device. */
bool distributed_compare_weights(Session *session, Error *error);

#endif
