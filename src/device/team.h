/* team.h: the ranks of one run, and their meetings on the host.
 *
 * Every rank comes to the same meetings in the same order. A meeting never fails: if a rank is lost, the watchdog ends
 * the process. Each function accepts NULL, which is a process alone. */
#ifndef PRETRAIN_DEVICE_TEAM_H
#define PRETRAIN_DEVICE_TEAM_H

#include "config/config.h"
#include "device/placement.h"
#include "kernels/collective.h"

typedef struct Team Team;

/* Names the function that reports a lost rank and ends the process at once. It is called on another thread. An error
 * without a message is one that rank 0 reports, and one of no kind is a clean stop. */
void team_on_loss(void (*leave)(const Error *error));

/* Finds this process's rank, starts the others if `gpus` asks for that, and waits for all. With `gpus` it must come
 * before any thread or CUDA call. A team that `only_plans` knows its size, but starts and meets nobody. From here on
 * only rank 0 prints. Whatever the result, team_close follows. */
bool team_open(Team **team, Config *config, bool only_plans, Error *error);
/* Tells the others. Comes before anything is closed, since closing may wait for them. */
void team_fail(Team *team, const Error *error);
/* After success it waits for all ranks. After a failure it clears the message if rank 0 reports that. */
void team_close(Team *team, Error *error);

const Placement *team_placement(const Team *team);
int team_size(const Team *team);
bool team_leads(const Team *team);

void team_meet(Team *team);
/* In the order of the ranks. */
void team_sum(Team *team, void *values, int64_t count, Element element);
void team_broadcast(Team *team, void *bytes, int64_t size_bytes);
/* `facts` is lines of "name = value", with the same names on every rank. Refuses the values that differ from rank 0's.
 */
bool team_check_same(Team *team, const char *facts, Error *error);

/* For a signal handler during start-up. False unless this process is in a team, whose ranks then all stop cleanly. */
bool team_dismiss(void);

/* As in watchdog.h. */
void team_note_progress(Team *team);
void team_be_patient(Team *team, bool patient);
/* For a failure that cannot be returned: the watchdog ends this rank and the others. */
_Noreturn void team_abandon(Team *team, const Error *error);

#endif
