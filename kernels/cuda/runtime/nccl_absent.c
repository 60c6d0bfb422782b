/* nccl_absent.c: stubs for nccl_collective.c in a build without NCCL's header. */
#include "kernels/cuda/nccl_collective.h"

static bool refuse(Error *error)
{
    return error_set(error, ERROR_SYSTEM,
                     "this binary was built without NCCL, so it trains on one GPU; install NCCL with its header "
                     "(libnccl-dev) and run `make` again, with NCCL_HOME=DIR if it is not found");
}

bool nccl_is_built(void)
{
    return false;
}

bool nccl_create_id(NcclId *nccl_id, Error *error)
{
    (void)nccl_id;
    return refuse(error);
}

Collective *nccl_connect(Backend *backend, const NcclId *nccl_id, int rank, int ranks, Error *error)
{
    (void)backend, (void)nccl_id, (void)rank, (void)ranks;
    refuse(error);
    return NULL;
}
