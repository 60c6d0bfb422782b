/* placement.c: launchers nest and their variables are inherited, so the innermost comes first in the table. */
#include "ranks/placement.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

/* Without MASTER_PORT the job picks a port from this range, which lies below the ephemeral ports. */
enum { FIRST_PORT = 20000, PORT_COUNT = 9000, LAST_MASTER_PORT = 65500 };

typedef struct {
    const char *name, *rank, *ranks, *local_rank, *local_ranks;
    const char *job[4];
} Variables;

static const Variables launchers[] = {
    [LAUNCHER_NONE] = {.name = "nothing"},
    [LAUNCHER_OWN] = {.name = "--gpus"},
    [LAUNCHER_TORCHRUN] =
        {"torchrun", "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", {"TORCHELASTIC_RUN_ID", "MASTER_PORT"}},
    [LAUNCHER_OPEN_MPI] = {"mpirun",
                           "OMPI_COMM_WORLD_RANK",
                           "OMPI_COMM_WORLD_SIZE",
                           "OMPI_COMM_WORLD_LOCAL_RANK",
                           "OMPI_COMM_WORLD_LOCAL_SIZE",
                           {"PMIX_NAMESPACE"}},
    [LAUNCHER_PMI] = {"mpiexec", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS", {"MASTER_PORT"}},
    [LAUNCHER_SLURM] = {"srun",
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
           (launcher != LAUNCHER_PMI || *variable(names->local_rank));
}

/* The first host of one of Slurm's lists: "gpu03" of "gpu[03-05,09],big1". */
static void first_host(const char *list, char host[PLACEMENT_HOST_BYTES])
{
    int length = 0;
    for (bool in_range = false; *list && (in_range || *list != ',') && length < PLACEMENT_HOST_BYTES - 1;) {
        if (*list == '[' || *list == ']')
            in_range = *list++ == '[';
        else if (in_range && (*list == '-' || *list == ','))
            list += strcspn(list, "]");
        else
            host[length++] = *list++;
    }
    host[length] = '\0';
}

/* "8(x3),4" lists the number of tasks on each node. Returns 0 if this node is not in the list. */
static int slurm_local_ranks(int ranks)
{
    long machine = strtol(variable("SLURM_NODEID"), NULL, 10);
    for (const char *list = variable("SLURM_STEP_TASKS_PER_NODE"); *list; list += *list == ',') {
        char *end = NULL;
        const long tasks = strtol(list, &end, 10);
        machine -= strncmp(end, "(x", 2) == 0 ? strtol(end + 2, NULL, 10) : 1;
        if (machine < 0)
            return (int)min_i64(max_i64(tasks, 0), ranks);
        list += strcspn(list, ",");
    }
    return 0;
}

bool placement_spans_machines(const Placement *placement)
{
    return placement->local_ranks && placement->local_ranks < placement->ranks;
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
        first_host(variable("SLURM_STEP_NODELIST"), placement->host);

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
    return launchers[placement->launcher].name;
}
