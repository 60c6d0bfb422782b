/* temporary.c: the paths are in static storage, which a handler can read whatever the other threads are doing. */
#include "util/temporary.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A thread that is still writing may add a file to a folder that has just been emptied, so removal is retried. */
enum { MOST_PATHS = 32, REMOVAL_TRIES = 8 };

static struct {
    atomic_bool used;
    char path[PATH_MAX];
} entries[MOST_PATHS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void temporary_add(const char *path)
{
    pthread_mutex_lock(&lock);
    int i = 0;
    while (i < MOST_PATHS && entries[i].used)
        i++;
    if (i < MOST_PATHS)
        entries[i].used = snprintf(entries[i].path, PATH_MAX, "%s", path) < PATH_MAX;
    pthread_mutex_unlock(&lock);
}

void temporary_forget(const char *path)
{
    pthread_mutex_lock(&lock);
    for (int i = 0; i < MOST_PATHS; i++)
        if (entries[i].used && strcmp(entries[i].path, path) == 0)
            entries[i].used = false;
    pthread_mutex_unlock(&lock);
}

/* nftw and readdir allocate, which a signal handler must not. Links are not followed. */
static void remove_tree(int parent, const char *name) /* NOLINT(misc-no-recursion) */
{
    if (unlinkat(parent, name, 0) == 0)
        return;
    for (int i = 0; i < REMOVAL_TRIES && unlinkat(parent, name, AT_REMOVEDIR) != 0 && errno != ENOENT; i++) {
        const int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        struct dirent64 listing[4];
        for (long size; (size = syscall(SYS_getdents64, folder, listing, sizeof listing)) > 0;) {
            for (const char *at = (const char *)listing; at < (const char *)listing + size;) {
                const struct dirent64 *entry = (const struct dirent64 *)at;
                if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
                    remove_tree(folder, entry->d_name);
                at += entry->d_reclen;
            }
        }
        if (folder >= 0)
            close(folder);
    }
}

void temporary_remove_all(void)
{
    for (int i = 0; i < MOST_PATHS; i++)
        if (entries[i].used)
            remove_tree(AT_FDCWD, entries[i].path);
}
