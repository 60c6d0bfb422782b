/* group.h: the process group: the ranks of one run, and their collectives on host memory.
 *
 * Every rank calls the same collectives in the same order. A collective never returns a failure: if a rank is lost, the
 * watchdog ends the process. Each function accepts NULL, which stands for a single rank. */
#ifndef PRETRAIN_RANKS_GROUP_H
#define PRETRAIN_RANKS_GROUP_H

#include "config/config.h"
#include "kernels/collective.h"
#include "ranks/placement.h"

typedef struct ProcessGroup ProcessGroup;

/* What a group needs done to the whole process, which only the command layer may do. */
typedef struct {
    /* Sets the environment for NCCL, and raises the limit on open files so that `sockets` more fit. */
    void (*prepare)(int sockets);
    /* The GPUs that CUDA sees, counted without initializing CUDA in this process. */
    int (*count_gpus)(void);
    /* Forks local ranks 1 and up, for `gpus`. Returns in every process, with `rank` and `local_rank` both set to its
     * local rank. */
    bool (*start_children)(Placement *placement, Error *error);
    /* Waits for those children, if there are any, or kills them after a failure. */
    void (*end_children)(bool failed);
    /* Reports the error and exits at once. It is called on a background thread. ERROR_NONE means a clean stop, and an
     * empty message means that rank 0 prints it. */
    void (*exit_now)(const Error *error);
} GroupHooks;

/* Must come before group_open, unless the program only ever runs as a single rank. The pointer is kept. */
void group_set_hooks(const GroupHooks *process_hooks);

/* Finds this process's rank, starts the others if `gpus` asks for that, and waits for all. With `gpus` it must come
 * before any thread or CUDA call. With `only_plans`, the group knows its size but starts and connects to nothing. From
 * here on only rank 0 prints. Whatever the result, group_close follows. */
bool group_open(ProcessGroup **group, const Config *config, bool only_plans, Error *error);
/* Sends the error to the other ranks. Call it before closing anything, since closing may wait for them. */
void group_fail(ProcessGroup *group, const Error *error);
/* After success it waits for all ranks. After a failure it clears the message if rank 0 will print it. */
void group_close(ProcessGroup *group, Error *error);

const Placement *group_placement(const ProcessGroup *group);
int group_size(const ProcessGroup *group);
bool group_is_root(const ProcessGroup *group);

void group_barrier(ProcessGroup *group);
/* Sums in rank order, so the result is deterministic. */
void group_all_reduce(ProcessGroup *group, void *values, int64_t count, Element element);
void group_broadcast(ProcessGroup *group, void *bytes, int64_t size_bytes);
/* Whether every rank's `ok` is true. If not, it returns only on rank 0, with the first failed rank's error. The others
 * wait until rank 0 fails in turn, so it has time to save. */
bool group_check_all(ProcessGroup *group, bool ok, Error *error);
/* `facts` is lines of "name = value", with the same names on every rank. Fails if any value differs from rank 0's. */
bool group_check_same(ProcessGroup *group, const char *facts, Error *error);

/* For a signal handler during start-up. Stops all ranks cleanly. False if this process is in no group. */
bool group_request_stop(void);

/* These call watchdog_note_progress and watchdog_pause_stall_check. */
void group_note_progress(ProcessGroup *group);
void group_pause_stall_check(ProcessGroup *group, bool paused);
/* For a failure that cannot be returned: the watchdog ends this rank and the others. */
_Noreturn void group_abort(ProcessGroup *group, const Error *error);

#endif
