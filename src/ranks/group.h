/* group.h: the ranks of one run, and their meetings on the host.
 *
 * Every rank comes to the same meetings in the same order. A meeting never fails: if a rank is lost, the watchdog ends
 * the process. Each function accepts NULL, which is a process alone. */
#ifndef PRETRAIN_RANKS_GROUP_H
#define PRETRAIN_RANKS_GROUP_H

#include "config/config.h"
#include "kernels/collective.h"
#include "ranks/placement.h"

typedef struct ProcessGroup ProcessGroup;

/* What a group needs done to the whole process, which is the command layer's business. */
typedef struct {
    /* Sets the environment for NCCL, and raises the limit on open files so that `sockets` more fit. */
    void (*prepare)(int sockets);
    /* The GPUs that CUDA sees, counted without initializing CUDA in this process. */
    int (*count_gpus)(void);
    /* Forks ranks 1 and up, for `gpus`. Returns in every process, each with its own rank in `placement`. */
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
 * before any thread or CUDA call. A team that `only_plans` knows its size, but starts and meets nobody. From here on
 * only rank 0 prints. Whatever the result, group_close follows. */
bool group_open(ProcessGroup **group, const Config *config, bool only_plans, Error *error);
/* Tells the others. Comes before anything is closed, since closing may wait for them. */
void group_fail(ProcessGroup *group, const Error *error);
/* After success it waits for all ranks. After a failure it clears the message if rank 0 reports that. */
void group_close(ProcessGroup *group, Error *error);

const Placement *group_placement(const ProcessGroup *group);
int group_size(const ProcessGroup *group);
bool group_is_root(const ProcessGroup *group);

void group_barrier(ProcessGroup *group);
/* In the order of the ranks. */
void group_all_reduce(ProcessGroup *group, void *values, int64_t count, Element element);
void group_broadcast(ProcessGroup *group, void *bytes, int64_t size_bytes);
/* `facts` is lines of "name = value", with the same names on every rank. Refuses the values that differ from rank 0's.
 */
bool group_check_same(ProcessGroup *group, const char *facts, Error *error);

/* For a signal handler during start-up. False unless this process is in a group, whose ranks then all stop cleanly. */
bool group_dismiss(void);

/* As in watchdog.h. */
void group_note_progress(ProcessGroup *group);
void group_be_patient(ProcessGroup *group, bool patient);
/* For a failure that cannot be returned: the watchdog ends this rank and the others. */
_Noreturn void group_abandon(ProcessGroup *group, const Error *error);

#endif
