/* run_folder.c: opening changes nothing that was there; run_folder_begin is the first to. */
#include "run/checkpoint/run_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "device/kernel_plan.h"
#include "run/checkpoint/saved_config.h"
#include "util/file.h"
#include "util/folder.h"
#include "util/log.h"
#include "util/memory.h"

/* A killed run holds its lock until the kernel has torn it down, and its successor may start before that. */
enum { LOCK_TRIES = 100, LOCK_PAUSE_US = 20000 };

struct RunFolder {
    char *path;
    int lock;
    bool was_used;
    Series *series;
};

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

/* The longest start of the path that exists. The caller frees it. */
static char *nearest_existing(const char *path)
{
    char *nearest = memory_format("%s%s", *path == '/' ? "/." : "./", path);
    while (!file_exists(nearest))
        *strrchr(nearest, '/') = '\0';
    return nearest;
}

/* A checkpoint is pruned or replaced by its own run, so no other run can live in it. */
static bool check_outside_checkpoints(const char *path, Error *error)
{
    char *nearest = nearest_existing(path), *parent = realpath(nearest, NULL);
    bool ok = true;
    for (char *slash; ok && parent && (slash = strrchr(parent, '/')); *slash = '\0')
        ok = fnmatch("*/checkpoints/step-+([0-9])", parent, FNM_EXTMATCH) != 0 ||
             !folder_holds(parent, CHECKPOINT_STATE_NAME) ||
             error_set(error, ERROR_INPUT,
                       "%s: is in the checkpoint %s, which its own run may prune; give --out a new folder elsewhere",
                       path, parent);
    free(parent);
    free(nearest);
    return ok;
}

/* Also lists the checkpoints. */
static bool check_owner(RunFolder *folder, Error *error)
{
    series_close(folder->series);
    folder->series = series_open(folder->path, error);
    if (!folder->series)
        return false;
    folder->was_used = series_count(folder->series) || saved_config_exists(folder->path);
    static const char *const names[] = {SAVED_CONFIG_NAME, "metrics.jsonl", "latest"};
    for (int i = 0; i < COUNT_OF(names) && !folder->was_used; i++)
        if (folder_holds(folder->path, names[i]))
            return error_set(error, ERROR_INPUT,
                             "%s/%s: was not written by a run, and this one would replace it; choose another --out",
                             folder->path, names[i]);
    return true;
}

/* The folder is read again under the lock, since another run may have held it until then. */
static RunFolder *open_folder(const char *path, bool owning, Error *error)
{
    RunFolder *folder = memory_allocate(1, sizeof *folder);
    folder->path = memory_format("%s", path);
    folder->lock = -1;
    if (file_exists(path) && !file_is_folder(path))
        error_write(error, ERROR_INPUT, "%s: is a file, and a run needs a folder; choose another --out", path);
    else if (check_outside_checkpoints(path, error) && check_owner(folder, error) &&
             (!owning || (file_make_folder(path, error) && lock(folder, error) && check_owner(folder, error))))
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
    series_close(folder->series);
    free(folder->path);
    free(folder);
}

bool run_folder_was_used(const RunFolder *folder)
{
    return folder->was_used;
}

bool run_folder_check_access(const RunFolder *folder, Error *error)
{
    char *nearest = nearest_existing(folder->path);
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

Series *run_folder_series(const RunFolder *folder)
{
    return folder->series;
}

/* While we hold the lock, a partial file can only have been left by a killed run. A plot or a plan is the run's own if
 * it has logged or saved anything. */
static bool clear_the_way(const RunFolder *folder, Error *error)
{
    const bool has_run = series_count(folder->series) || folder_holds(folder->path, "metrics.jsonl");
    PathList names = {0};
    bool ok = folder_list(folder->path, &names, error);
    for (int i = 0; ok && i < names.count; i++) {
        char *path = memory_format("%s/%s", folder->path, names.paths[i]);
        if (fnmatch("@(config.cfg|kernels.json|loss.png).partial-+([0-9])", names.paths[i], FNM_EXTMATCH) == 0)
            ok = file_remove_tree(path, error);
        else if (!has_run && fnmatch("@(kernels.json|loss.png)", names.paths[i], FNM_EXTMATCH) == 0)
            ok = file_set_aside(path, path, "was not written by this run", error);
        free(path);
    }
    path_list_free(&names);
    return ok;
}

bool run_folder_begin(const RunFolder *folder, const Config *config, const json_t *kernel_plans, Error *error)
{
    char *plans_path = memory_format("%s/kernels.json", folder->path);
    const bool ok = clear_the_way(folder, error) && saved_config_write(folder->path, config, error) &&
                    (!kernel_plans || kernel_plans_write(plans_path, kernel_plans, error));
    free(plans_path);
    return ok;
}
