/* trial_process.c: the two processes share the Trials, in a file in memory. CUDA does not survive a fork, so the second
 * one starts afresh. */
#include "device/trial_process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ranks/children.h"
#include "util/meter.h"

enum { MOST_PROCESSES = 12, POLLS_PER_S = 100, FIRST_PATIENCE_S = 300 };

typedef enum { ENDING_DONE, ENDING_CRASHED, ENDING_HUNG, ENDING_STOPPED } Ending;

static bool fail(const char *action, int number, Error *error)
{
    return error_set(error, ERROR_SYSTEM, "cannot %s: %s", action, strerror(number));
}

static bool spawn(int file, pid_t *process, Error *error)
{
    char *words[] = {"pretrain", TRIAL_PROCESS_COMMAND, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, file, STDIN_FILENO);
    const int failure = posix_spawn(process, "/proc/self/exe", &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    return !failure || fail("start a process", failure, error);
}

/* A signal from outside says nothing about the kernel. */
static Ending ending_of(int status)
{
    if (WIFEXITED(status))
        return WEXITSTATUS(status) ? ENDING_CRASHED : ENDING_DONE;
    const int signal = WTERMSIG(status);
    const bool is_own =
        signal == SIGSEGV || signal == SIGBUS || signal == SIGABRT || signal == SIGILL || signal == SIGFPE;
    return is_own ? ENDING_CRASHED : ENDING_STOPPED;
}

/* It counts its own polls and not the clock, so that a suspended job is not taken for a hung one. */
static Ending watch(const Trials *trials, pid_t process, Meter *meter)
{
    for (int heartbeats = trials->heartbeats, polls = 0; polls < trials->timeout_s * POLLS_PER_S; polls++) {
        int status = 0;
        const pid_t ended = waitpid(process, &status, WNOHANG);
        if (ended)
            return ended == process ? ending_of(status) : ENDING_STOPPED;
        usleep(1000000 / POLLS_PER_S);
        polls = heartbeats == trials->heartbeats ? polls : 0;
        heartbeats = trials->heartbeats;
        meter_update(meter, trials->site);
    }
    offspring_kill(process);
    return ENDING_HUNG;
}

static bool supervise(Trials *trials, int file, Meter *meter, Error *error)
{
    Candidate *culprit = NULL;
    for (int started = 0; started < MOST_PROCESSES; started++) {
        pid_t process = 0;
        trials->candidate = 0;
        trials->timeout_s = FIRST_PATIENCE_S;
        trials->error = (Error){0};
        if (!spawn(file, &process, error))
            return false;
        const Ending ending = watch(trials, process, meter);
        if (ending == ENDING_DONE)
            return true;
        /* The mend that follows the cause is meant for a run. */
        trials->error.message[strcspn(trials->error.message, ";")] = '\0';
        if (ending == ENDING_STOPPED || !trials->candidate)
            return error_set(error, ERROR_SYSTEM, "%s",
                             *trials->error.message  ? trials->error.message
                             : ending == ENDING_HUNG ? "their process stalled"
                                                     : "their process was ended");
        culprit = &trials->sites[trials->site].candidates[trials->candidate];
        culprit->verdict = ending == ENDING_HUNG ? VERDICT_HUNG : VERDICT_CRASHED;
        snprintf(culprit->cause, sizeof culprit->cause, "%.*s", (int)sizeof culprit->cause - 1, trials->error.message);
    }
    return error_set(error, ERROR_SYSTEM, "%d of them crashed or hung, the last being %s in %s", MOST_PROCESSES,
                     culprit->kernel.name, trials->sites[trials->site].name);
}

static Trials *map(int file, int64_t size_bytes)
{
    void *memory = mmap(NULL, (size_t)size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

bool trial_process_run(const GpuOptions *options, const Batch *batch, Site *sites, int count, Error *error)
{
    const int64_t batch_bytes = batch_size_bytes(batch->shape), size_bytes = (int64_t)sizeof(Trials) + batch_bytes;
    const int file = memfd_create("trials", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    const bool is_made = file >= 0 && ftruncate(file, size_bytes) == 0 && fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK) == 0;
    Trials *trials = is_made ? map(file, size_bytes) : NULL;
    bool ok = trials || fail("share memory with a process", errno, error);
    if (trials) {
        trials->options = *options;
        trials->count = count;
        trials->shape = batch->shape;
        memcpy(trials->sites, sites, (size_t)count * sizeof *sites);
        memcpy(trials->batch, batch->header, (size_t)batch_bytes);
        Meter meter = meter_start("trying kernels", NULL, count);
        ok = supervise(trials, file, &meter, error);
        meter_clear(&meter);
        memcpy(sites, trials->sites, (size_t)count * sizeof *sites);
        munmap(trials, (size_t)size_bytes);
    }
    if (file >= 0)
        close(file);
    return ok;
}

/* It leaves without the libraries' exit handlers, which may wait for a ruined card. */
bool trial_process_serve(Error *error)
{
    struct stat file;
    const bool is_ours = fcntl(STDIN_FILENO, F_GET_SEALS) == F_SEAL_SHRINK && fstat(STDIN_FILENO, &file) == 0;
    Trials *trials = is_ours ? map(STDIN_FILENO, file.st_size) : NULL;
    if (!trials)
        return error_set(error, ERROR_INPUT,
                         "only pretrain itself starts " TRIAL_PROCESS_COMMAND "; `pretrain bench` shows its results");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    _exit(gpu_run_trials(trials) ? 0 : ERROR_SYSTEM);
}
