/* placement.c: launchers nest and their variables are inherited, so the innermost comes first in the table. */
#include "ranks/placement.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "ranks/slurm.h"

/* Without MASTER_PORT the job picks a port from this range, which lies below the ephemeral ports. */
enum { FIRST_PORT = 20000, PORT_COUNT = 9000, LAST_MASTER_PORT = 65500 };

typedef struct {
    const char *name, *name_with_gpus, *rank, *ranks, *local_rank, *local_ranks;
    const char *job[4];
} Variables;

static const Variables launchers[] = {
    [LAUNCHER_NONE] = {.name = "nothing"},
    [LAUNCHER_OWN] = {.name_with_gpus = "--gpus"},
    [LAUNCHER_TORCHRUN] = {"torchrun",
                           "torchrun and --gpus",
                           "RANK",
                           "WORLD_SIZE",
                           "LOCAL_RANK",
                           "LOCAL_WORLD_SIZE",
                           {"TORCHELASTIC_RUN_ID", "MASTER_PORT"}},
    [LAUNCHER_OPEN_MPI] = {"mpirun",
                           "mpirun and --gpus",
                           "OMPI_COMM_WORLD_RANK",
                           "OMPI_COMM_WORLD_SIZE",
                           "OMPI_COMM_WORLD_LOCAL_RANK",
                           "OMPI_COMM_WORLD_LOCAL_SIZE",
                           {"PMIX_NAMESPACE"}},
    [LAUNCHER_PMI] = {"mpiexec",
                      "mpiexec and --gpus",
                      "PMI_RANK",
                      "PMI_SIZE",
                      "MPI_LOCALRANKID",
                      "MPI_LOCALNRANKS",
                      {"MASTER_PORT"}},
    [LAUNCHER_SLURM] = {"srun",
                        "srun and --gpus",
                        "SLURM_PROCID",
                        "SLURM_STEP_NUM_TASKS",
                        "SLURM_LOCALID",
                        NULL,
                        {"SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"}},
};

/* "" for one that is not set. */
static const char *variable(const char *name)
{
    const char *value = name ? getenv(name) : NULL;
    return value ? value : "";
}

/* Leaves `number` as it is if the variable is not set. */
static bool read_number(const char *name, int minimum, int maximum, int *number, Error *error)
{
    const char *text = variable(name);
    char *end = NULL;
    const long value = strtol(text, &end, 10);
    if (*text && (*end || value < minimum || value > maximum))
        return error_set(error, ERROR_INPUT,
                         "the variable %s is \"%.40s\", and must be a whole number from %d to %d; check how the ranks "
                         "are started, or unset it",
                         name, text, minimum, maximum);
    *number = *text ? (int)value : *number;
    return true;
}

/* srun --mpi=pmi2 sets PMI_RANK too, without the local rank that mpiexec gives. */
static bool is_in_use(Launcher launcher)
{
    const Variables *names = &launchers[launcher];
    return *variable(names->rank) && *variable(names->ranks) &&
           (launcher != LAUNCHER_PMI || *variable(names->local_rank)) &&
           (launcher != LAUNCHER_SLURM || slurm_origin() == SLURM_TASK);
}

bool placement_spans_machines(const Placement *placement)
{
    return placement->local_ranks && placement->local_ranks < placement->ranks;
}

bool placement_may_be_alone(const Placement *placement)
{
    return placement->local_rank == 0 && placement->local_ranks <= 1;
}

bool placement_is_alone(const Placement *placement)
{
    return placement_may_be_alone(placement) &&
           (placement->local_ranks || !*variable(launchers[placement->launcher].local_rank));
}

/* The job's id changes, so that a rank cannot join a rendezvous of the processes. */
void placement_expand(Placement *placement, int rank, int ranks, int local_ranks)
{
    placement->rank = rank;
    placement->ranks = ranks;
    placement->local_ranks = local_ranks;
    placement->forks = true;
    placement->job = XXH64(&ranks, sizeof ranks, placement->job);
}

bool placement_is_child(const Placement *placement)
{
    return placement->forks && placement->local_rank > 0;
}

int placement_shell_tasks(void)
{
    int tasks = 0;
    if (slurm_origin() == SLURM_SHELL)
        read_number(launchers[LAUNCHER_SLURM].ranks, 1, PLACEMENT_MAX_RANKS, &tasks, &(Error){0});
    return tasks;
}

static bool find_root(Placement *placement, Error *error)
{
    const Variables *names = &launchers[placement->launcher];
    placement->job = (uint64_t)placement->launcher;
    for (const char *const *name = names->job; *name; name++)
        placement->job = XXH64(variable(*name), strlen(variable(*name)), placement->job);
    /* Each machine's torchrun counts its own restarts, so across machines the counts can differ. */
    const char *restarts = variable("TORCHELASTIC_RESTART_COUNT");
    if (!placement_spans_machines(placement))
        placement->job = XXH64(restarts, strlen(restarts), placement->job);

    if (*variable("MASTER_ADDR"))
        snprintf(placement->host, sizeof placement->host, "%s", variable("MASTER_ADDR"));
    else if (placement->local_ranks == placement->ranks)
        snprintf(placement->host, sizeof placement->host, "127.0.0.1");
    else if (placement->launcher == LAUNCHER_SLURM)
        slurm_first_host(placement->host, sizeof placement->host);

    /* torchrun's own store listens on MASTER_PORT. */
    int master_port = FIRST_PORT + (int)(placement->job % PORT_COUNT);
    const bool ok = read_number("MASTER_PORT", 1, LAST_MASTER_PORT, &master_port, error);
    placement->port = master_port + 1;
    return ok;
}

bool placement_read(Placement *placement, Error *error)
{
    *placement = (Placement){.ranks = 1, .local_ranks = 1};
    Launcher launcher = LAUNCHER_TORCHRUN;
    while (launcher <= LAUNCHER_SLURM && !is_in_use(launcher))
        launcher++;
    if (launcher > LAUNCHER_SLURM)
        return true;
    const Variables *names = &launchers[launcher];
    if (!read_number(names->ranks, 1, PLACEMENT_MAX_RANKS, &placement->ranks, error))
        return false;
    if (placement->ranks == 1)
        return true;
    placement->launcher = launcher;
    placement->local_ranks = launcher == LAUNCHER_SLURM ? slurm_local_ranks(placement->ranks) : 0;
    return read_number(names->rank, 0, placement->ranks - 1, &placement->rank, error) &&
           read_number(names->local_rank, 0, placement->ranks - 1, &placement->local_rank, error) &&
           read_number(names->local_ranks, 1, placement->ranks, &placement->local_ranks, error) &&
           find_root(placement, error);
}

const char *placement_launcher_name(const Placement *placement)
{
    const Variables *names = &launchers[placement->launcher];
    return placement->forks ? names->name_with_gpus : names->name;
}
