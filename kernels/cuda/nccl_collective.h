/* nccl_collective.h: the collective of the CUDA back end. A build without NCCL has these functions too, and they say
 * so. */
#ifndef PRETRAIN_KERNELS_CUDA_NCCL_COLLECTIVE_H
#define PRETRAIN_KERNELS_CUDA_NCCL_COLLECTIVE_H

#include "kernels/collective.h"
#include "kernels/ops.h"

/* What one rank makes and all ranks connect with, once. */
typedef struct {
    char bytes[128];
} NcclId;

bool nccl_is_built(void);
bool nccl_create_id(NcclId *nccl_id, Error *error);
/* Waits for all ranks. A later failure is the back end's, and sticky. */
Collective *nccl_connect(Backend *backend, const NcclId *nccl_id, int rank, int ranks, Error *error);

#endif
