/* test_cgroup.c: limits from mock /proc and /sys folders, laid out as Slurm, Docker and Kubernetes leave them. */
#include "tests/support/fixture.h"
#include "util/base.h"
#include "util/cgroup.h"

#define NONE INT64_MAX
#define V1_NO_LIMIT "9223372036854771712"

/* `put FILE LINE...` writes below /sys/fs/cgroup. */
static void lay_out(const char *cgroups, const char *commands)
{
    const Outcome outcome = fixture_run(
        "set -e; rm -rf proc sys; mkdir -p proc/self; printf '%s' >proc/self/cgroup; "
        "put() { f=sys/fs/cgroup/$1; shift; mkdir -p \"$(dirname \"$f\")\"; printf '%%s\\n' \"$@\" >\"$f\"; }; %s",
        cgroups, commands);
    assert_int_equal(outcome.status, 0);
}

static void memory_is_the_least_that_is_left_along_the_path(void **state)
{
    (void)state;
    static const struct {
        const char *cgroups, *commands;
        int64_t bytes;
    } cases[] = {
        {"0::/job/step/task\n",
         "put job/memory.max 1000; put job/memory.current 300; put job/step/task/memory.max max; "
         "put other/memory.max 5",
         700},
        /* The looser limit has less left, as other steps use it too. */
        {"0::/job/step\n",
         "put job/memory.max 1000; put job/memory.current 900; put job/step/memory.max 500; "
         "put job/step/memory.current 100",
         100},
        /* The page cache is free, but shared memory is not. */
        {"0::/job\n",
         "put job/memory.max 1000; put job/memory.current 990; put job/memory.stat 'anon 100' 'file 860' 'shmem 200' "
         "'inactive_file 600' 'active_file 60' 'slab_reclaimable 10'",
         680},
        {"0::/job\n", "put job/memory.max 1000; put job/memory.stat 'anon 100' 'inactive_file 600'", 900},
        {"0::/job\n", "put job/memory.max 1000; put job/memory.high 800", 800},
        {"0::/job\n", "put job/memory.high 800; put job/memory.current 900", 0},
        {"0::/\n", "put memory.max 1000; put memory.current 1", 999},
        {"0::/a:b c\n", "put 'a:b c/memory.max' 1000", 1000},
        {"0::/job\n", "put job/memory.max max; put job/memory.current 5", NONE},
        {"5:cpu:/other\n4:memory:/slurm/job/step\n0::/\n",
         "put memory/other/memory.limit_in_bytes 5; put memory/slurm/job/step/memory.limit_in_bytes " V1_NO_LIMIT "; "
         "put memory/slurm/job/memory.limit_in_bytes 1000; put memory/slurm/job/memory.usage_in_bytes 900; "
         "put memory/slurm/job/memory.stat 'inactive_file 1' 'total_inactive_file 500' 'total_active_file 50'",
         650},
        /* A container's own cgroup is mounted in place of the root. */
        {"4:memory:/docker/abc\n", "put memory/memory.limit_in_bytes 1000", 1000},
        {"4:memory:/docker/abc/inner\n",
         "put memory/memory.limit_in_bytes 1000; put memory/inner/memory.limit_in_bytes 600", 600},
        {"4:memory:/pod/abc\n",
         "put memory/memory.limit_in_bytes " V1_NO_LIMIT "; put memory/memory.stat 'hierarchical_memory_limit 400'",
         400},
        {"4:memory:/\n", "put memory/memory.limit_in_bytes " V1_NO_LIMIT "; put memory/memory.usage_in_bytes 9", NONE},
        {"nonsense\n\n:\n", "put memory.max 1000", NONE},
        {"", "rm proc/self/cgroup", NONE},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        lay_out(cases[i].cgroups, cases[i].commands);
        assert_int_equal(cgroup_available_bytes("."), cases[i].bytes);
    }
}

static void cores_are_the_least_quota_along_the_path(void **state)
{
    (void)state;
    static const struct {
        const char *cgroups, *commands;
        int64_t cores;
    } cases[] = {
        {"0::/pod/a/b\n", "put pod/cpu.max '250000 100000'; put pod/a/cpu.max '8000 1000'; put pod/a/b/cpu.max 'max 1'",
         3},
        {"0::/\n", "put cpu.max '1000 100000'", 1},
        {"0::/job\n", "put job/cpu.max 'max 100000'", NONE},
        {"3:cpuset:/other\n2:cpuacct,cpu:/job/step\n",
         "put cpu/other/cpu.cfs_quota_us 1; put cpu/other/cpu.cfs_period_us 1; put cpu/job/cpu.cfs_quota_us 200000; "
         "put cpu/job/cpu.cfs_period_us 50000; put cpu/job/step/cpu.cfs_quota_us -1; "
         "put cpu/job/step/cpu.cfs_period_us 100000",
         4},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        lay_out(cases[i].cgroups, cases[i].commands);
        assert_int_equal(cgroup_cores("."), cases[i].cores);
    }
}

/* The binary runs in a mount namespace, where the mocks cover the real files. */
#define UNDER_MOCKS                                                                                                    \
    "unshare --map-root-user --mount sh -c 'mount --bind sys/fs/cgroup /sys/fs/cgroup && "                             \
    "mount --bind proc/self/cgroup /proc/$$/cgroup && exec \"$@\"' sh "

static void a_run_plans_within_its_job_and_its_ranks_share_that(void **state)
{
    (void)state;
    lay_out("0::/job/step\n", "put job/memory.max 900000000; put job/cpu.max '1 1'; put job/step/memory.max max");
    if (fixture_run(UNDER_MOCKS "true").status != 0) {
        print_message("mount namespaces are not allowed here\n");
        skip();
    }
    const char *command = UNDER_MOCKS "\"$PRETRAIN\" --config bert_tiny.cfg --device cpu --dry-run --gpus %d";
    const Outcome alone = fixture_run(command, 1);
    assert_contains(alone.err, ", 1 thread)");
    assert_contains(alone.out, "900.0 MB");
    assert_contains(fixture_run(command, 3).out, "300.0 MB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(memory_is_the_least_that_is_left_along_the_path),
        fixture_test(cores_are_the_least_quota_along_the_path),
        fixture_test(a_run_plans_within_its_job_and_its_ranks_share_that),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
