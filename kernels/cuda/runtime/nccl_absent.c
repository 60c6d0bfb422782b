/* nccl_absent.c: what stands for nccl_sums.c in a build without NCCL's header. */
#include "kernels/cuda/nccl_sums.h"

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

bool nccl_make_ticket(NcclTicket *ticket, Error *error)
{
    (void)ticket;
    return refuse(error);
}

Collective *nccl_connect(Backend *backend, const NcclTicket *ticket, int rank, int ranks, Error *error)
{
    (void)backend, (void)ticket, (void)rank, (void)ranks;
    refuse(error);
    return NULL;
}
