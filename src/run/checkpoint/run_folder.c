/* run_folder.c: a folder named step-N is always complete: it is written, and removed, under the name step-N.partial. */
#include "run/checkpoint/run_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "device/kernel_plan.h"
#include "util/file.h"
#include "util/folder.h"
#include "util/log.h"
#include "util/memory.h"

/* A killed run holds its lock until the kernel has torn it down, and its successor may start before that. */
enum { LOCK_TRIES = 100, LOCK_PAUSE_US = 20000 };

static const char config_heading[] = "# Every key of this run, as pretrain resolved it.";

struct RunFolder {
    char *path;
    int lock;
    bool was_used;
    int64_t *steps; /* of the checkpoints, ascending */
    int count;
};

static char *step_path(const RunFolder *folder, int64_t step, const char *suffix)
{
    return memory_format("%s/checkpoints/step-%" PRId64 "%s", folder->path, step, suffix);
}

/* The kernel drops the lock with the process, so a killed run leaves none behind. */
static bool lock(RunFolder *folder, Error *error)
{
    char *path = memory_format("%s/.lock", folder->path);
    folder->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    free(path);
    if (folder->lock < 0)
        return error_set(error, ERROR_SYSTEM, "%s: cannot write in it: %s; choose another --out", folder->path,
                         strerror(errno));
    for (int tries = 1;; tries++) {
        if (flock(folder->lock, LOCK_EX | LOCK_NB) == 0)
            return true;
        if (errno != EWOULDBLOCK || tries == LOCK_TRIES)
            break;
        usleep(LOCK_PAUSE_US);
    }
    if (errno == EWOULDBLOCK)
        return error_set(error, ERROR_INPUT, "%s: another run is using this folder; stop it, or choose another --out",
                         folder->path);
    log_warning("%s: this file system has no locks (%s), so take care that no other run uses the folder", folder->path,
                strerror(errno));
    return true;
}

static void add_step(RunFolder *folder, int64_t step)
{
    folder->steps = memory_resize(folder->steps, folder->count + 1, sizeof *folder->steps);
    int at = folder->count++;
    for (; at && folder->steps[at - 1] > step; at--)
        folder->steps[at] = folder->steps[at - 1];
    folder->steps[at] = step;
}

/* The N of a name that is exactly step-N, or -1. */
static int64_t parse_step(const char *name)
{
    if (strncmp(name, "step-", 5) != 0)
        return -1;
    const int64_t step = strtoll(name + 5, NULL, 10);
    char expected[64];
    snprintf(expected, sizeof expected, "step-%" PRId64, step);
    return strcmp(name, expected) == 0 ? step : -1;
}

static bool list_checkpoints(RunFolder *folder, Error *error)
{
    char *path = memory_format("%s/checkpoints", folder->path);
    DIR *listing = opendir(path);
    const bool ok =
        listing || errno == ENOENT ||
        error_set(error, ERROR_SYSTEM, "%s: cannot list it: %s; check its permissions", path, strerror(errno));
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (parse_step(entry->d_name) >= 0)
            add_step(folder, parse_step(entry->d_name));
    if (listing)
        closedir(listing);
    free(path);
    return ok;
}

static bool remove_matches(const RunFolder *folder, const char *subfolder, const char *pattern, Error *error)
{
    char *path = memory_format("%s%s", folder->path, subfolder);
    DIR *listing = opendir(path);
    bool ok = true;
    for (const struct dirent *entry; ok && listing && (entry = readdir(listing));) {
        char *match = memory_format("%s/%s", path, entry->d_name);
        ok = fnmatch(pattern, entry->d_name, FNM_EXTMATCH) != 0 || file_remove_tree(match, error);
        free(match);
    }
    if (listing)
        closedir(listing);
    free(path);
    return ok;
}

/* While we hold the lock, any partial file can only have been left by a killed run. */
static bool tidy(const RunFolder *folder, Error *error)
{
    return remove_matches(folder, "/checkpoints", "step-+([0-9]).partial", error) &&
           remove_matches(folder, "", "@(config.cfg|kernels.json|loss.png).partial-+([0-9])", error);
}

static bool check_owner(RunFolder *folder, Error *error)
{
    char *path = memory_format("%s/config.cfg", folder->path);
    int64_t size_bytes = 0;
    char *text = file_read(path, 1 << 20, &size_bytes, error);
    folder->was_used = folder->count || (text && strstr(text, config_heading));
    free(text);
    free(path);
    static const char *const names[] = {"config.cfg", "metrics.jsonl", "latest"};
    for (int i = 0; i < COUNT_OF(names) && !folder->was_used; i++)
        if (folder_holds(folder->path, names[i]))
            return error_set(error, ERROR_INPUT,
                             "%s/%s: was not written by a run, and this one would replace it; choose another --out",
                             folder->path, names[i]);
    return true;
}

static RunFolder *open_folder(const char *path, bool owning, Error *error)
{
    RunFolder *folder = memory_allocate(1, sizeof *folder);
    folder->path = memory_format("%s", path);
    folder->lock = -1;
    if (file_exists(path) && !file_is_folder(path))
        error_write(error, ERROR_INPUT, "%s: is a file, and a run needs a folder; choose another --out", path);
    else if ((!owning || (file_make_folder(path, error) && lock(folder, error) && tidy(folder, error))) &&
             list_checkpoints(folder, error) && check_owner(folder, error))
        return folder;
    run_folder_close(folder);
    return NULL;
}

RunFolder *run_folder_open(const char *path, Error *error)
{
    return open_folder(path, true, error);
}

RunFolder *run_folder_peek(const char *path, Error *error)
{
    return open_folder(path, false, error);
}

void run_folder_close(RunFolder *folder)
{
    if (!folder)
        return;
    if (folder->lock >= 0)
        close(folder->lock);
    free(folder->steps);
    free(folder->path);
    free(folder);
}

bool run_folder_was_used(const RunFolder *folder)
{
    return folder->was_used;
}

bool run_folder_check_access(const RunFolder *folder, Error *error)
{
    char *nearest = memory_format("%s%s", *folder->path == '/' ? "/." : "./", folder->path);
    while (!file_exists(nearest))
        *strrchr(nearest, '/') = '\0';
    const bool ok = access(nearest, W_OK | X_OK) == 0 ||
                    error_set(error, ERROR_SYSTEM, "%s: cannot write in it: %s; choose another --out", folder->path,
                              strerror(errno));
    free(nearest);
    char *path = memory_format("%s/.lock", folder->path);
    const int lock = open(path, O_RDONLY | O_CLOEXEC);
    if (lock >= 0 && flock(lock, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        log_warning("%s: another run is using this folder, so a real start would be refused", folder->path);
    if (lock >= 0)
        close(lock);
    free(path);
    return ok;
}

int run_folder_checkpoint_count(const RunFolder *folder)
{
    return folder->count;
}

char *run_folder_checkpoint(const RunFolder *folder, int age)
{
    return step_path(folder, folder->steps[folder->count - 1 - age], "");
}

static void link_latest(const RunFolder *folder)
{
    if (!folder->count)
        return;
    char *target = memory_format("checkpoints/step-%" PRId64, folder->steps[folder->count - 1]);
    char *link = memory_format("%s/latest", folder->path), *partial = memory_format("%s.partial", link);
    unlink(partial);
    /* Resuming does not need the link, so it is only a warning if the file system has no links or a copy made it a
     * folder. */
    if (symlink(target, partial) != 0 || rename(partial, link) != 0)
        log_warning("%s: cannot make it a link to %s: %s", link, target, strerror(errno));
    unlink(partial);
    free(partial);
    free(link);
    free(target);
}

static bool rename_step(const RunFolder *folder, int64_t step, const char *from_suffix, const char *to_suffix,
                        Error *error)
{
    char *from = step_path(folder, step, from_suffix), *to = step_path(folder, step, to_suffix);
    const bool ok = !file_exists(from) || (file_remove_tree(to, error) && file_rename(from, to, error));
    free(to);
    free(from);
    return ok;
}

static bool remove_partial(const RunFolder *folder, int64_t step, Error *error)
{
    char *path = step_path(folder, step, ".partial");
    const bool ok = file_remove_tree(path, error);
    free(path);
    return ok;
}

bool run_folder_write_config(const RunFolder *folder, const Config *config, Error *error)
{
    char *keys = config_format(config), *text = memory_format("%s\n\n%s", config_heading, keys);
    char *path = memory_format("%s/config.cfg", folder->path);
    const bool ok = file_write(path, text, (int64_t)strlen(text), error);
    free(path);
    free(text);
    free(keys);
    return ok;
}

bool run_folder_write_kernel_plans(const RunFolder *folder, const json_t *plans, Error *error)
{
    char *path = memory_format("%s/kernels.json", folder->path);
    const bool ok = !plans || kernel_plans_write(path, plans, error);
    free(path);
    return ok;
}

bool run_folder_rewind(RunFolder *folder, int64_t step, Error *error)
{
    while (folder->count && folder->steps[folder->count - 1] > step) {
        const int64_t damaged = folder->steps[--folder->count];
        if (!rename_step(folder, damaged, "", ".damaged", error))
            return false;
        log_info("the damaged checkpoint is kept as %s/checkpoints/step-%" PRId64 ".damaged", folder->path, damaged);
    }
    link_latest(folder);
    return true;
}

static bool prune(RunFolder *folder, int keep, Error *error)
{
    while (keep && folder->count > keep) {
        const int64_t oldest = folder->steps[0];
        if (!rename_step(folder, oldest, "", ".partial", error) || !remove_partial(folder, oldest, error))
            return false;
        memmove(folder->steps, folder->steps + 1, (size_t)--folder->count * sizeof *folder->steps);
    }
    return true;
}

bool run_folder_save(RunFolder *folder, const CheckpointState *state, const Parameters *parameters, const Vocab *vocab,
                     int keep, Error *error)
{
    char *partial = step_path(folder, state->step, ".partial");
    const bool saved = file_make_folder(partial, error) && checkpoint_write(partial, state, parameters, vocab, error) &&
                       rename_step(folder, state->step, ".partial", "", error);
    free(partial);
    if (!saved) {
        Error ignored;
        remove_partial(folder, state->step, &ignored);
        return false;
    }
    add_step(folder, state->step);
    link_latest(folder);
    return prune(folder, keep, error);
}
