/* placement.h: which rank this process is, by the variables that its launcher set. */
#ifndef PRETRAIN_RANKS_PLACEMENT_H
#define PRETRAIN_RANKS_PLACEMENT_H

#include "util/base.h"
#include "util/error.h"

enum { PLACEMENT_HOST_BYTES = 256, PLACEMENT_MOST_RANKS = 1 << 16 };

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
    int local_rank, local_ranks;     /* on this machine; the count is 0 if the launcher does not tell */
    char host[PLACEMENT_HOST_BYTES]; /* rank 0's; empty if the launcher does not tell */
    int port;                        /* the first of those that rank 0 tries */
    uint64_t job;                    /* tells this start of this job from any other */
} Placement;

/* One rank of one, without a launcher. */
bool placement_read(Placement *placement, Error *error);
/* False also where the launcher does not tell. */
bool placement_spans_machines(const Placement *placement);
/* "srun" */
const char *placement_launcher_name(const Placement *placement);

#endif
