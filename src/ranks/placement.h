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
    uint64_t job;                    /* identifies this job and its restart count */
} Placement;

/* Without a launcher, this is rank 0 of 1. */
bool placement_read(Placement *placement, Error *error);
/* False also where the launcher does not say. */
bool placement_spans_machines(const Placement *placement);
/* Such as "srun". */
const char *placement_launcher_name(const Placement *placement);

#endif
