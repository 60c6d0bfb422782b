/* carrier.h: choosing what carries a team's gradients. */
#ifndef PRETRAIN_DEVICE_CARRIER_H
#define PRETRAIN_DEVICE_CARRIER_H

#include "device/team.h"

/* NCCL for GPUs. For CPUs, MPI under Open MPI's mpirun, and otherwise the team's own connections. All ranks call it. */
Collective *carrier_open(Team *team, Backend *backend, Error *error);

#endif
