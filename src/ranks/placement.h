/* placement.h: this process's rank and world size, from the environment variables that its launcher set. */
#ifndef PRETRAIN_RANKS_PLACEMENT_H
#define PRETRAIN_RANKS_PLACEMENT_H

#include "util/base.h"
#include "util/error.h"

enum { PLACEMENT_HOST_BYTES = 256, PLACEMENT_MAX_RANKS = 1 << 16 };

typedef enum {
    LAUNCHER_NONE,
    LAUNCHER_OWN,
    LAUNCHER_TORCHRUN,
    LAUNCHER_OPEN_MPI,
    LAUNCHER_PMI,
    LAUNCHER_SLURM
} Launcher;

typedef struct {
    Launcher launcher;
    int rank, ranks;
    int local_rank, local_ranks;     /* on this machine; the count is 0 if the launcher does not say */
    char host[PLACEMENT_HOST_BYTES]; /* rank 0's; empty if the launcher does not say */
    int port;                        /* the first port that rank 0 tries */
    bool forks;                      /* `gpus` makes the ranks of each machine, from one process */
    uint64_t job;                    /* identifies this job and its restart count */
} Placement;

/* Without a launcher, this is rank 0 of 1. */
bool placement_read(Placement *placement, Error *error);
/* False also where the launcher does not say. */
bool placement_spans_machines(const Placement *placement);
/* Whether nothing that the launcher says speaks against this being its only process on this machine. */
bool placement_may_be_alone(const Placement *placement);
/* Whether the launcher also says so, or else gives no local rank, as Kubeflow does. */
bool placement_is_alone(const Placement *placement);
/* From the place of a machine's only process to that of the first of its `local_ranks`, out of `ranks` in all. */
void placement_expand(Placement *placement, int rank, int ranks, int local_ranks);
/* Whether another rank forked this one. */
bool placement_is_child(const Placement *placement);
/* The number of tasks of the `srun --pty` whose shell started this process, or 0 if none did. */
int placement_shell_tasks(void);
/* Such as "srun", or "srun and --gpus". */
const char *placement_launcher_name(const Placement *placement);

#endif
