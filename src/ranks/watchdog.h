/* watchdog.h: a thread that ends this rank when another dies, fails or stalls.
 *
 * The training thread may by then be blocked in a collective for ever, and NCCL does not notice a dead rank even on the
 * same machine. So the watchdogs exchange heartbeats on sockets of their own. */
#ifndef PRETRAIN_RANKS_WATCHDOG_H
#define PRETRAIN_RANKS_WATCHDOG_H

#include "ranks/rendezvous.h"

typedef struct Watchdog Watchdog;

/* Called on the watchdog's thread to end the process. ERROR_NONE means a clean stop. `root_reports` is true if rank 0
 * is alive and will print the same error. */
typedef void WatchdogAbort(void *context, const Error *error, bool root_reports);

/* The peers must outlive it. */
Watchdog *watchdog_start(const Peers *peers, int rank, double timeout_s, WatchdogAbort *on_abort, void *context,
                         Error *error);
/* Accepts NULL. */
void watchdog_stop(Watchdog *watchdog);

/* A run has stalled when no rank has shown progress within the timeout. The message then names the ranks that have
 * entered the fewest collectives. */
void watchdog_note_progress(Watchdog *watchdog);
void watchdog_note_collective(Watchdog *watchdog);
/* For slow work such as preparing data. While rank 0 has the check paused, only dead and silent ranks end the run. */
void watchdog_pause_stall_check(Watchdog *watchdog, bool paused);

/* Tells the others why this rank has failed. Unless watchdog_stop comes within seconds, the process is aborted. */
void watchdog_fail(Watchdog *watchdog, const Error *error);
/* Makes every rank stop cleanly, without saving. A signal handler may call it. */
void watchdog_request_stop(Watchdog *watchdog);
/* Only sends the error to the peers. For failures before the watchdog has started. */
void watchdog_send_error(const Peers *peers, const Error *error);

#endif
