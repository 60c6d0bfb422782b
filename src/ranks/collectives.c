/* collectives.c: blocking collectives for the CPU, over MPI or TCP, and the choice between those and NCCL. */
#include "ranks/collectives.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/cuda/gpu.h"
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

/* Slurm hides the other tasks' GPUs with device cgroups, and then NCCL cannot map their memory. */
static void explain_gpu_binding(const Placement *placement, Error *error)
{
    if (placement->launcher == LAUNCHER_SLURM && placement->local_ranks != 1 && gpu_probe().device_count == 1 &&
        strstr(error->message, "NCCL failed"))
        error_write(error, error->kind,
                    "%s. This task sees only one GPU, as under --gpus-per-task=1, and NCCL needs to see those of the "
                    "node's other tasks; ask Slurm for --gpus-per-node instead, or give srun --gpu-bind=none",
                    error->message);
}

Collective *collectives_open(ProcessGroup *group, Backend *backend, Error *error)
{
    if (!backend->is_gpu)
        return open_on_host(group, error);
    NcclId nccl_id = {0};
    if (group_is_root(group) && !nccl_create_id(&nccl_id, error))
        return NULL;
    group_broadcast(group, &nccl_id, sizeof nccl_id);
    Collective *collective = nccl_connect(backend, &nccl_id, group_placement(group)->rank, group_size(group), error);
    if (!collective)
        explain_gpu_binding(group_placement(group), error);
    return collective;
}
