/* collectives.h: choosing what carries a team's gradients. */
#ifndef PRETRAIN_RANKS_COLLECTIVES_H
#define PRETRAIN_RANKS_COLLECTIVES_H

#include "ranks/group.h"

/* NCCL for GPUs. For CPUs, MPI under Open MPI's mpirun, and otherwise the team's own connections. All ranks call it. */
Collective *collectives_open(ProcessGroup *group, Backend *backend, Error *error);

#endif
