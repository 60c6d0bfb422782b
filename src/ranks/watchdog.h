/* watchdog.h: a thread that ends this rank when another dies, fails or stalls.
 *
 * The training thread may then be stuck in a collective for good, where it cannot be told. NCCL does not even notice a
 * dead rank on the same machine. So the ranks exchange heartbeats on lines of their own. */
#ifndef PRETRAIN_RANKS_WATCHDOG_H
#define PRETRAIN_RANKS_WATCHDOG_H

#include "ranks/rendezvous.h"

typedef struct Watchdog Watchdog;

/* Is called on the watchdog's thread, and ends the process. An error of no kind is a clean stop. `leader_knows` if rank
 * 0 is alive to report the same. */
typedef void WatchdogAlarm(void *context, const Error *error, bool leader_knows);

/* The peers must outlive it. */
Watchdog *watchdog_start(const Peers *peers, int rank, double timeout_s, WatchdogAlarm *alarm, void *context,
                         Error *error);
/* Accepts NULL. */
void watchdog_stop(Watchdog *watchdog);

/* A run has stalled when no rank has shown progress for the time-out. The ranks that have come to the fewest meetings
 * are then blamed. */
void watchdog_note_progress(Watchdog *watchdog);
void watchdog_note_meeting(Watchdog *watchdog);
/* While the leader is patient, only dead and silent ranks count. */
void watchdog_be_patient(Watchdog *watchdog, bool patient);

/* Tells the others why this rank has failed. Unless watchdog_stop comes within seconds, the alarm follows. */
void watchdog_fail(Watchdog *watchdog, const Error *error);
/* Has every rank stop cleanly, without saving. A signal handler may call it. */
void watchdog_dismiss(Watchdog *watchdog);
/* The telling alone, for before there is a watchdog. */
void watchdog_tell(const Peers *peers, const Error *error);

#endif
