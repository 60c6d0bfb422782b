/* collectives.c: blocking collectives for the CPU, over MPI or TCP, and the choice between those and NCCL. */
#include "ranks/collectives.h"

#include <stdio.h>
#include <stdlib.h>

#include "kernels/cuda/nccl_collective.h"
#include "ranks/open_mpi.h"
#include "util/memory.h"

typedef struct {
    Collective collective;
    ProcessGroup *group;
    bool over_mpi;
} HostCollective;

static void sum(Collective *collective, void *memory, int64_t count, Element element)
{
    const HostCollective *host = (HostCollective *)collective;
    Error error;
    if (!host->over_mpi)
        group_all_reduce(host->group, memory, count, element);
    else if (!open_mpi_sum(memory, count, element, &error))
        group_abort(host->group, &error);
}

static void broadcast(Collective *collective, void *memory, int64_t size_bytes)
{
    const HostCollective *host = (HostCollective *)collective;
    Error error;
    if (!host->over_mpi)
        group_broadcast(host->group, memory, size_bytes);
    else if (!open_mpi_broadcast(memory, size_bytes, &error))
        group_abort(host->group, &error);
}

static void fence(Collective *collective)
{
    (void)collective;
}

static void close_on_host(Collective *collective, bool failed)
{
    (void)failed;
    free(collective);
}

static Collective *open_on_host(ProcessGroup *group, Error *error)
{
    const Placement *placement = group_placement(group);
    int64_t with_mpi = placement->launcher == LAUNCHER_OPEN_MPI && !placement->forks && open_mpi_is_built();
    group_all_reduce(group, &with_mpi, 1, ELEMENT_INT64);
    const bool over_mpi = with_mpi == group_size(group);
    if (over_mpi && !open_mpi_start(error))
        return NULL;
    HostCollective *host = memory_allocate(1, sizeof *host);
    *host = (HostCollective){{sum, broadcast, fence, close_on_host, ""}, group, over_mpi};
    snprintf(host->collective.name, sizeof host->collective.name, over_mpi ? "MPI" : "TCP");
    return &host->collective;
}

Collective *collectives_open(ProcessGroup *group, Backend *backend, Error *error)
{
    if (!backend->is_gpu)
        return open_on_host(group, error);
    NcclId nccl_id = {0};
    if (group_is_root(group) && !nccl_create_id(&nccl_id, error))
        return NULL;
    group_broadcast(group, &nccl_id, sizeof nccl_id);
    return nccl_connect(backend, &nccl_id, group_placement(group)->rank, group_size(group), error);
}
