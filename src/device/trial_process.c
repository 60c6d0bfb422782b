/* trial_process.c: parent and child share the Trials through a memfd, so the results survive the child's crash. */
#include "device/trial_process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_CHILDREN = 12, STARTUP_TIMEOUT_S = 300 };

static TrialRunner *run_child;

void trial_process_set_runner(TrialRunner *runner)
{
    run_child = runner;
}

static bool supervise(Trials *trials, int file, Meter *meter, Error *error)
{
    if (!run_child)
        return error_set(error, ERROR_SYSTEM, "this program starts no child processes");
    Candidate *culprit = NULL;
    for (int started = 0; started < MAX_CHILDREN; started++) {
        TrialExit result = TRIAL_DONE;
        trials->candidate = 0;
        trials->timeout_s = STARTUP_TIMEOUT_S;
        trials->error = (Error){0};
        if (!run_child(file, trials, meter, &result, error))
            return false;
        if (result == TRIAL_DONE)
            return true;
        /* Keep only the cause: the advice after the semicolon is meant for a training run. */
        trials->error.message[strcspn(trials->error.message, ";")] = '\0';
        if (result == TRIAL_KILLED || !trials->candidate)
            return error_set(error, ERROR_SYSTEM, "%s",
                             *trials->error.message ? trials->error.message
                             : result == TRIAL_HUNG ? "their process stalled"
                                                    : "their process was ended");
        culprit = &trials->sites[trials->site].candidates[trials->candidate];
        culprit->verdict = result == TRIAL_HUNG ? VERDICT_HUNG : VERDICT_CRASHED;
        snprintf(culprit->cause, sizeof culprit->cause, "%.*s", (int)sizeof culprit->cause - 1, trials->error.message);
    }
    return error_set(error, ERROR_SYSTEM, "%d of them crashed or hung, the last being %s in %s", MAX_CHILDREN,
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
    bool ok = trials || error_set(error, ERROR_SYSTEM, "cannot share memory with a process: %s", strerror(errno));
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

Trials *trial_process_attach(int file)
{
    struct stat status;
    const bool is_ours = fcntl(file, F_GET_SEALS) == F_SEAL_SHRINK && fstat(file, &status) == 0;
    return is_ours ? map(file, status.st_size) : NULL;
}
