/* cgroup.c: a line of /proc/self/cgroup is "0::PATH" for v2, or "ID:CONTROLLERS:PATH" for one of v1's hierarchies. A
 * machine may have both kinds, and a folder lacks the files of a controller that does not apply to it. */
#include "util/cgroup.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "util/base.h"
#include "util/kernel_file.h"

/* The limit of the one cgroup in `folder`. */
typedef int64_t Limit(const char *folder);

/* The usage and the cache are read at different moments, so their difference is kept above the anonymous memory. v1
 * writes "no limit" as a number near 2^63. */
static int64_t left_under(int64_t limit, int64_t usage, int64_t reclaimable, int64_t anonymous)
{
    return limit > INT64_MAX / 2 ? INT64_MAX : max_i64(limit - max_i64(usage - reclaimable, anonymous), 0);
}

static int64_t memory_stat(const char *folder, const char *label)
{
    return kernel_file_number(folder, "memory.stat", label, 0);
}

/* Shared memory, which is how CUDA's pinned memory is charged, is part of `file` but of neither of these two lists.
 * Above memory.high a process is not killed, but is slowed almost to a halt. */
static int64_t available_v2(const char *folder)
{
    const int64_t limit = min_i64(kernel_file_number(folder, "memory.max", "", INT64_MAX),
                                  kernel_file_number(folder, "memory.high", "", INT64_MAX));
    return left_under(limit, kernel_file_number(folder, "memory.current", "", 0),
                      memory_stat(folder, "active_file ") + memory_stat(folder, "inactive_file ") +
                          memory_stat(folder, "slab_reclaimable "),
                      memory_stat(folder, "anon "));
}

/* The hierarchical limit also covers the ancestors that a container cannot see. */
static int64_t available_v1(const char *folder)
{
    const int64_t limit = min_i64(kernel_file_number(folder, "memory.limit_in_bytes", "", INT64_MAX),
                                  kernel_file_number(folder, "memory.stat", "hierarchical_memory_limit ", INT64_MAX));
    return left_under(limit, kernel_file_number(folder, "memory.usage_in_bytes", "", 0),
                      memory_stat(folder, "total_active_file ") + memory_stat(folder, "total_inactive_file "),
                      memory_stat(folder, "total_rss "));
}

static int64_t cores_of(int64_t quota_us, int64_t period_us)
{
    return quota_us && period_us ? divide_up(quota_us, period_us) : INT64_MAX;
}

/* cpu.max is "QUOTA PERIOD". */
static int64_t cores_v2(const char *folder)
{
    const int64_t quota_us = kernel_file_number(folder, "cpu.max", "", 0);
    char quota[24];
    snprintf(quota, sizeof quota, "%lld ", (long long)quota_us);
    return cores_of(quota_us, kernel_file_number(folder, "cpu.max", quota, 0));
}

static int64_t cores_v1(const char *folder)
{
    return cores_of(kernel_file_number(folder, "cpu.cfs_quota_us", "", 0),
                    kernel_file_number(folder, "cpu.cfs_period_us", "", 0));
}

/* `folder` starts as the hierarchy's mount point. A container may have its own cgroup mounted there in place of the
 * root, and then the start of `path` does not exist. */
static int64_t least_along(char folder[PATH_MAX], const char *path, Limit *limit)
{
    char *const below = folder + strlen(folder);
    for (;; path += 1 + strcspn(path + 1, "/")) {
        snprintf(below, (size_t)(folder + PATH_MAX - below), "%s", path);
        if (!*path || access(folder, F_OK) == 0)
            break;
    }
    int64_t least = limit(folder);
    for (char *slash; (slash = strrchr(below, '/'));) {
        *slash = '\0';
        least = min_i64(least, limit(folder));
    }
    return least;
}

static bool lists(char *controllers, const char *controller)
{
    while (controllers)
        if (strcmp(strsep(&controllers, ","), controller) == 0)
            return true;
    return false;
}

static int64_t least_limit(const char *root, const char *controller, Limit *v1, Limit *v2)
{
    char name[PATH_MAX], line[PATH_MAX];
    snprintf(name, sizeof name, "%s/proc/self/cgroup", root);
    FILE *list = fopen(name, "re");
    if (!list)
        return INT64_MAX;
    int64_t least = INT64_MAX;
    while (fgets(line, sizeof line, list)) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        const char *path = strsep(&rest, "\n");
        const bool is_v2 = path && !*controllers;
        if (!path || !(is_v2 || lists(controllers, controller)))
            continue;
        snprintf(name, sizeof name, "%s/sys/fs/cgroup/%s", root, is_v2 ? "" : controller);
        least = min_i64(least, least_along(name, path, is_v2 ? v2 : v1));
    }
    fclose(list);
    return least;
}

int64_t cgroup_available_bytes(const char *root)
{
    return least_limit(root, "memory", available_v1, available_v2);
}

int64_t cgroup_cores(const char *root)
{
    return least_limit(root, "cpu", cores_v1, cores_v2);
}
