/* children.c: fork and wait. */
#include "ranks/children.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kernels/cuda/gpu.h"
#include "util/memory.h"

/* A process that is stuck in a driver does not die when it is killed. */
enum { KILL_TRIES = 300, KILL_PAUSE_US = 10000 };

int offspring_count_gpus(void)
{
    const pid_t child = fork();
    if (child == 0)
        _exit((int)min_i64(gpu_probe().device_count, UINT8_MAX));
    int status = 0;
    return child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : 0;
}

bool offspring_start(Offspring *offspring, Placement *placement, Error *error)
{
    *offspring = (Offspring){memory_allocate(placement->ranks - 1, sizeof(pid_t)), 0};
    fflush(NULL);
    for (int rank = 1; rank < placement->ranks; rank++) {
        const pid_t child = fork();
        if (child < 0)
            return error_set(error, ERROR_SYSTEM, "cannot start rank %d: %s; raise the limit on processes (ulimit -u)",
                             rank, strerror(errno));
        if (child == 0) {
            free(offspring->processes);
            *offspring = (Offspring){0};
            placement->rank = placement->local_rank = rank;
            return true;
        }
        offspring->processes[offspring->count++] = child;
    }
    return true;
}

static void reap_killed(const pid_t *processes, int count)
{
    for (int i = 0, tries = 0; i < count; i++)
        while (waitpid(processes[i], NULL, WNOHANG) == 0 && ++tries < KILL_TRIES)
            usleep(KILL_PAUSE_US);
}

void offspring_kill(pid_t process)
{
    kill(process, SIGKILL);
    reap_killed(&process, 1);
}

void offspring_end(Offspring *offspring, bool failed)
{
    for (int i = 0; i < offspring->count; i++)
        if (failed)
            kill(offspring->processes[i], SIGKILL);
        else
            waitpid(offspring->processes[i], NULL, 0);
    if (failed)
        reap_killed(offspring->processes, offspring->count);
    free(offspring->processes);
    *offspring = (Offspring){0};
}
