/* nccl_sums.h: the collective of the CUDA back end. A build without NCCL has these functions too, and they say so. */
#ifndef PRETRAIN_KERNELS_CUDA_NCCL_SUMS_H
#define PRETRAIN_KERNELS_CUDA_NCCL_SUMS_H

#include "kernels/collective.h"
#include "kernels/ops.h"

/* What one rank makes and all ranks connect with, once. */
typedef struct {
    char bytes[128];
} NcclTicket;

bool nccl_is_built(void);
bool nccl_make_ticket(NcclTicket *ticket, Error *error);
/* Waits for all ranks. A later failure is the back end's, and sticky. */
Collective *nccl_connect(Backend *backend, const NcclTicket *ticket, int rank, int ranks, Error *error);

#endif
