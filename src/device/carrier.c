/* carrier.c: the CPU's two collectives, whose calls are done when they return, and the choice among all three. */
#include "device/carrier.h"

#include <stdio.h>
#include <stdlib.h>

#include "device/open_mpi.h"
#include "kernels/cuda/nccl_sums.h"
#include "util/memory.h"

typedef struct {
    Collective collective;
    Team *team;
    bool over_mpi;
} HostCarrier;

static void sum(Collective *collective, void *memory, int64_t count, Element element)
{
    const HostCarrier *carrier = (HostCarrier *)collective;
    Error error;
    if (!carrier->over_mpi)
        team_sum(carrier->team, memory, count, element);
    else if (!open_mpi_sum(memory, count, element, &error))
        team_abandon(carrier->team, &error);
}

static void broadcast(Collective *collective, void *memory, int64_t size_bytes)
{
    const HostCarrier *carrier = (HostCarrier *)collective;
    Error error;
    if (!carrier->over_mpi)
        team_broadcast(carrier->team, memory, size_bytes);
    else if (!open_mpi_broadcast(memory, size_bytes, &error))
        team_abandon(carrier->team, &error);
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

static Collective *open_on_host(Team *team, Error *error)
{
    int64_t with_mpi = team_placement(team)->launcher == LAUNCHER_OPEN_MPI && open_mpi_is_built();
    team_sum(team, &with_mpi, 1, ELEMENT_INT64);
    const bool over_mpi = with_mpi == team_size(team);
    if (over_mpi && !open_mpi_start(error))
        return NULL;
    HostCarrier *carrier = memory_allocate(1, sizeof *carrier);
    *carrier = (HostCarrier){{sum, broadcast, fence, close_carrier, ""}, team, over_mpi};
    snprintf(carrier->collective.name, sizeof carrier->collective.name, over_mpi ? "MPI" : "TCP");
    return &carrier->collective;
}

Collective *carrier_open(Team *team, Backend *backend, Error *error)
{
    if (!backend->is_gpu)
        return open_on_host(team, error);
    NcclTicket ticket = {0};
    if (team_leads(team) && !nccl_make_ticket(&ticket, error))
        return NULL;
    team_broadcast(team, &ticket, sizeof ticket);
    return nccl_connect(backend, &ticket, team_placement(team)->rank, team_size(team), error);
}
