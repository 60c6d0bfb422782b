/* children.c: fork, spawn, wait and kill. */
#include "cli/children.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/failure.h"
#include "kernels/cuda/gpu.h"
#include "util/memory.h"

enum { POLLS_PER_S = 100, POLL_PERIOD_US = 1000000 / POLLS_PER_S, REAP_TIMEOUT_S = 3, LISTING_TIMEOUT_MS = 800 };

/* The ranks that this process has forked. */
static pid_t *rank_pids;
static int rank_count;

/* The wait is bounded, because a process that is stuck in a driver does not die when it is killed. */
static void kill_and_reap(const pid_t *pids, int count)
{
    for (int i = 0; i < count; i++)
        kill(pids[i], SIGKILL);
    for (int i = 0, polls = 0; i < count; i++)
        while (waitpid(pids[i], NULL, WNOHANG) == 0 && ++polls < REAP_TIMEOUT_S * POLLS_PER_S)
            usleep(POLL_PERIOD_US);
}

int children_count_gpus(void)
{
    const pid_t child = fork();
    if (child == 0)
        _exit((int)min_i64(gpu_probe().device_count, UINT8_MAX));
    int status = 0;
    return child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : 0;
}

static void forget_ranks(void)
{
    free(rank_pids);
    rank_pids = NULL;
    rank_count = 0;
}

bool children_start_ranks(Placement *placement, Error *error)
{
    rank_pids = memory_allocate(placement->local_ranks - 1, sizeof *rank_pids);
    fflush(NULL);
    for (int rank = 1; rank < placement->local_ranks; rank++) {
        const pid_t child = fork();
        if (child < 0)
            return error_set(error, ERROR_SYSTEM, "cannot start rank %d: %s; raise the limit on processes (ulimit -u)",
                             rank, strerror(errno));
        if (child == 0) {
            forget_ranks();
            placement->rank = placement->local_rank = rank;
            return true;
        }
        rank_pids[rank_count++] = child;
    }
    return true;
}

void children_end_ranks(bool failed)
{
    if (failed)
        kill_and_reap(rank_pids, rank_count);
    else
        for (int i = 0; i < rank_count; i++)
            waitpid(rank_pids[i], NULL, 0);
    forget_ranks();
}

bool children_run(bool (*run)(void *context, Error *error), void *context, int (*pending)(void), Error *error)
{
    fflush(NULL);
    const pid_t child = fork();
    if (child < 0)
        return error_set(error, ERROR_SYSTEM, "cannot start a process: %s; raise the limit on processes (ulimit -u)",
                         strerror(errno));
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        exit(run(context, error) ? EXIT_SUCCESS : failure_report(error));
    }
    int status = 0;
    for (bool has_passed_on = false; waitpid(child, &status, WNOHANG) == 0; usleep(POLL_PERIOD_US))
        if (!has_passed_on && pending())
            has_passed_on = kill(child, pending()) == 0;
    if (WIFSIGNALED(status))
        return error_set(error, ERROR_SYSTEM, "a run was ended by a signal (%s); to go on, run the same command again",
                         strsignal(WTERMSIG(status)));
    *error = (Error){.kind = WEXITSTATUS(status) == ERROR_INPUT ? ERROR_INPUT : ERROR_SYSTEM};
    return WEXITSTATUS(status) == EXIT_SUCCESS;
}

void children_list_gpus(char *text, size_t size_bytes)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    char *program = memory_format("/proc/%d/exe", (int)getpid());
    char *const argv[] = {"env", "-u", "CUDA_VISIBLE_DEVICES", program, "doctor", "--list", NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t child = 0;
    const bool started = posix_spawnp(&child, argv[0], &actions, NULL, argv, environ) == 0;
    close(ends[1]);
    if (started) {
        const bool answered = poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, LISTING_TIMEOUT_MS) > 0;
        text[max_i64(answered ? read(ends[0], text, size_bytes - 1) - 1 : 0, 0)] = '\0';
        kill(child, SIGKILL);
        waitpid(child, NULL, answered ? 0 : WNOHANG);
    }
    for (char *end = text; (end = strchr(end, '\n'));)
        *end = '|';
    close(ends[0]);
    posix_spawn_file_actions_destroy(&actions);
    free(program);
}

/* Only a signal that the process brought on itself counts against the kernel. */
static TrialExit classify_exit(int status)
{
    if (WIFEXITED(status))
        return WEXITSTATUS(status) ? TRIAL_CRASHED : TRIAL_DONE;
    const int signal = WTERMSIG(status);
    const bool is_fault =
        signal == SIGSEGV || signal == SIGBUS || signal == SIGABRT || signal == SIGILL || signal == SIGFPE;
    return is_fault ? TRIAL_CRASHED : TRIAL_KILLED;
}

/* The timeout is counted in polls and not by the clock, so that a suspended job is not mistaken for a hung one. */
static TrialExit wait_for_trials(const Trials *trials, pid_t child, Meter *meter)
{
    for (int heartbeats = trials->heartbeats, polls = 0; polls < trials->timeout_s * POLLS_PER_S; polls++) {
        int status = 0;
        const pid_t ended = waitpid(child, &status, WNOHANG);
        if (ended)
            return ended == child ? classify_exit(status) : TRIAL_KILLED;
        usleep(POLL_PERIOD_US);
        polls = heartbeats == trials->heartbeats ? polls : 0;
        heartbeats = trials->heartbeats;
        meter_update(meter, trials->site);
    }
    kill_and_reap(&child, 1);
    return TRIAL_HUNG;
}

/* CUDA does not survive a fork, so the child is a new process image. */
bool children_run_trials(int file, const Trials *trials, Meter *meter, TrialExit *result, Error *error)
{
    char *argv[] = {"pretrain", TRIAL_PROCESS_COMMAND, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, file, STDIN_FILENO);
    pid_t child = 0;
    const int failure = posix_spawn(&child, "/proc/self/exe", &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (failure)
        return error_set(error, ERROR_SYSTEM, "cannot start a process: %s", strerror(failure));
    *result = wait_for_trials(trials, child, meter);
    return true;
}

bool children_serve_trials(Error *error)
{
    Trials *trials = trial_process_attach(STDIN_FILENO);
    if (!trials)
        return error_set(error, ERROR_INPUT,
                         "only pretrain itself starts " TRIAL_PROCESS_COMMAND "; `pretrain bench` shows its results");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* Skips the libraries' exit handlers, which may wait for a GPU that a faulty kernel has hung. */
    _exit(gpu_run_trials(trials) ? 0 : ERROR_SYSTEM);
}
