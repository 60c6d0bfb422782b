/* slurm.c: Slurm's lists, and how a task is told from what merely inherits a task's variables. */
#include "ranks/slurm.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/base.h"

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

static bool has_terminal(void)
{
    const int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC);
    return terminal >= 0 && close(terminal) == 0;
}

/* An interactive shell gives each command a process group of its own, or inside $(...) has it ignore SIGTTOU. */
static bool is_under_job_control(pid_t task)
{
    struct sigaction action;
    return getpgrp() != task || (sigaction(SIGTTOU, NULL, &action) == 0 && action.sa_handler == SIG_IGN);
}

/* Slurm runs its own copy of a batch script, under this name. */
static bool is_batch_script(pid_t task)
{
    char path[32], name[32] = "";
    snprintf(path, sizeof path, "/proc/%d/comm", (int)task);
    FILE *file = fopen(path, "re");
    const bool is_script = file && fgets(name, sizeof name, file) && strcmp(name, "slurm_script\n") == 0;
    if (file)
        fclose(file);
    return is_script;
}

/* SLURM_PTY_PORT alone does not decide. The ranks of `srun --pty pretrain` have it, and so do those of an srun that is
 * started from the shell. But SLURM_TASK_PID is never stale, and only a task with a terminal leads a session. */
SlurmOrigin slurm_origin(void)
{
    if (!*variable("SLURM_PTY_PORT") || strcmp(variable("SLURM_PROCID"), "0") != 0)
        return SLURM_TASK;
    const pid_t task = (pid_t)strtol(variable("SLURM_TASK_PID"), NULL, 10);
    if (task <= 0)
        return SLURM_SHELL;
    const pid_t session = getsid(task);
    if (session < 0) /* a container hides the task */
        return has_terminal() ? SLURM_SHELL : SLURM_TASK;
    if (session == task)
        return is_under_job_control(task) ? SLURM_SHELL : SLURM_TASK;
    return is_batch_script(task) ? SLURM_BATCH : SLURM_TASK;
}

/* That is "gpu03" of "gpu[03-05,09],big1". */
void slurm_first_host(char *host, size_t size_bytes)
{
    const char *list = variable("SLURM_STEP_NODELIST");
    size_t length = 0;
    for (bool in_range = false; *list && (in_range || *list != ',') && length < size_bytes - 1;) {
        if (*list == '[' || *list == ']')
            in_range = *list++ == '[';
        else if (in_range && (*list == '-' || *list == ','))
            list += strcspn(list, "]");
        else
            host[length++] = *list++;
    }
    host[length] = '\0';
}

/* "8(x3),4" lists the number of tasks on each node. */
int slurm_local_ranks(int ranks)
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
