/* nccl_collective.h: the collective of the CUDA back end. A build without NCCL has these functions too, and they report
 * that NCCL is missing. */
#ifndef PRETRAIN_KERNELS_CUDA_NCCL_COLLECTIVE_H
#define PRETRAIN_KERNELS_CUDA_NCCL_COLLECTIVE_H

#include "kernels/collective.h"
#include "kernels/ops.h"

/* An ncclUniqueId. One rank creates it, and all ranks use it to connect, once. */
typedef struct {
    char bytes[128];
} NcclId;

bool nccl_is_built(void);
bool nccl_create_id(NcclId *nccl_id, Error *error);
/* Waits for all ranks. A later failure is recorded as the back end's sticky error. */
Collective *nccl_connect(Backend *backend, const NcclId *nccl_id, int rank, int ranks, Error *error);

#endif
