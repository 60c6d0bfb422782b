/* cgroup.h: the limits that this process's control groups set, such as a Slurm job's --mem or a container's --cpus.
 * Each is the least along the path in /proc/self/cgroup, under cgroup v1 or v2, and INT64_MAX if there is none.
 * `root` goes before /proc and /sys; it is empty except in tests. */
#ifndef PRETRAIN_UTIL_CGROUP_H
#define PRETRAIN_UTIL_CGROUP_H

#include <stdint.h>

/* What is left under the memory limit, after all that the group's processes hold. The page cache counts as free. */
int64_t cgroup_available_bytes(const char *root);
/* The CPU quota, rounded up to whole cores. */
int64_t cgroup_cores(const char *root);

#endif
