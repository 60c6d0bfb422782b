/* collectives.c: the CPU's two collectives, whose calls are done when they return, and the choice among all three. */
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
} HostCarrier;

static void sum(Collective *collective, void *memory, int64_t count, Element element)
{
    const HostCarrier *carrier = (HostCarrier *)collective;
    Error error;
    if (!carrier->over_mpi)
        group_all_reduce(carrier->group, memory, count, element);
    else if (!open_mpi_sum(memory, count, element, &error))
        group_abandon(carrier->group, &error);
}

static void broadcast(Collective *collective, void *memory, int64_t size_bytes)
{
    const HostCarrier *carrier = (HostCarrier *)collective;
    Error error;
    if (!carrier->over_mpi)
        group_broadcast(carrier->group, memory, size_bytes);
    else if (!open_mpi_broadcast(memory, size_bytes, &error))
        group_abandon(carrier->group, &error);
}

static void fence(Collective *collective)
{
    (void)collective;
}

static void close_carrier(Collective *collective, bool failed)
{
    (void)failed;
    free(collective);
}

static Collective *open_on_host(ProcessGroup *group, Error *error)
{
    int64_t with_mpi = group_placement(group)->launcher == LAUNCHER_OPEN_MPI && open_mpi_is_built();
    group_all_reduce(group, &with_mpi, 1, ELEMENT_INT64);
    const bool over_mpi = with_mpi == group_size(group);
    if (over_mpi && !open_mpi_start(error))
        return NULL;
    HostCarrier *carrier = memory_allocate(1, sizeof *carrier);
    *carrier = (HostCarrier){{sum, broadcast, fence, close_carrier, ""}, group, over_mpi};
    snprintf(carrier->collective.name, sizeof carrier->collective.name, over_mpi ? "MPI" : "TCP");
    return &carrier->collective;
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
