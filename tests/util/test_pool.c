/* test_pool.c: every task runs once, on a thread that nothing else is using. */
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

#include "tests/support/fixture.h"
#include "util/pool.h"

enum { MAX_TASKS = 300, MAX_THREADS = 5 };

typedef struct {
    int threads;
    atomic_int runs[MAX_TASKS], busy[MAX_THREADS], clashes, arrived;
} Job;

static void count_run(void *context, int64_t task, int thread)
{
    Job *job = context;
    if (thread < 0 || thread >= job->threads || job->busy[thread]++ != 0) {
        job->clashes++;
        return;
    }
    job->runs[task]++;
    job->busy[thread]--;
}

static void each_task_runs_once(void **state)
{
    (void)state;
    for (int threads = 1; threads <= MAX_THREADS; threads += 2) {
        Pool *pool = pool_create(threads);
        assert_int_equal(pool_threads(pool), threads);
        for (int count = 0; count < MAX_TASKS; count += 1 + count / 4) {
            Job job = {.threads = threads};
            pool_run(pool, count, count_run, &job);
            assert_int_equal(job.clashes, 0);
            for (int task = 0; task < MAX_TASKS; task++)
                assert_int_equal(job.runs[task], task < count);
        }
        pool_destroy(pool);
    }
    pool_destroy(NULL);
}

/* Gives up after ten seconds or so, so that a pool that runs tasks one by one fails and does not hang. */
static void wait_at_barrier(void *context, int64_t task, int thread)
{
    (void)thread;
    Job *job = context;
    job->arrived++;
    for (int naps = 0; naps < 10000 && job->arrived < job->threads; naps++)
        usleep(1000);
    job->runs[task] = job->arrived;
}

static void sleeping_workers_wake_and_run_together(void **state)
{
    (void)state;
    Pool *pool = pool_create(3);
    for (int round = 0; round < 2; round++) {
        usleep(30000);
        Job job = {.threads = 3};
        pool_run(pool, 3, wait_at_barrier, &job);
        for (int task = 0; task < 3; task++)
            assert_int_equal(job.runs[task], 3);
    }
    pool_destroy(pool);
}

static void the_default_follows_the_affinity_mask(void **state)
{
    (void)state;
    cpu_set_t usual, one;
    assert_int_equal(sched_getaffinity(0, sizeof usual, &usual), 0);
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    Pool *pool = pool_create(0);
    assert_int_equal(sched_setaffinity(0, sizeof usual, &usual), 0);
    assert_int_equal(pool_threads(pool), 1);
    assert_in_range(pool_available_threads(), 1, CPU_COUNT(&usual));
    pool_destroy(pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_task_runs_once),
        cmocka_unit_test(sleeping_workers_wake_and_run_together),
        cmocka_unit_test(the_default_follows_the_affinity_mask),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
