/* collectives.h: choosing the library that all-reduces a process group's gradients. */
#ifndef PRETRAIN_RANKS_COLLECTIVES_H
#define PRETRAIN_RANKS_COLLECTIVES_H

#include "ranks/group.h"

/* NCCL for GPUs. For CPUs, MPI under Open MPI's mpirun, and otherwise the group's own sockets. All ranks call it. */
Collective *collectives_open(ProcessGroup *group, Backend *backend, Error *error);

#endif
