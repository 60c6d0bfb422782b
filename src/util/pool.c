/* pool.c: workers spin briefly, since a training step hands out thousands of short jobs, and then sleep. */
#include "util/pool.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "util/base.h"
#include "util/memory.h"

enum { YIELDS_BEFORE_SLEEP = 400 };

struct Pool {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t *workers;
    int threads;
    atomic_int next_thread;
    atomic_llong jobs_posted, workers_finished, next_task; /* the first two only ever grow */
    PoolTask *run;                                         /* NULL tells the workers to leave */
    void *context;
    int64_t count;
};

static int cgroup_quota_threads(void)
{
    FILE *file = fopen("/sys/fs/cgroup/cpu.max", "re");
    if (!file)
        return 0;
    char line[64], *rest = line;
    const long quota = fgets(line, sizeof line, file) ? strtol(line, &rest, 10) : 0;
    const long period = quota > 0 ? strtol(rest, NULL, 10) : 0;
    fclose(file);
    return period > 0 ? (int)divide_up(quota, period) : 0;
}

int pool_available_threads(void)
{
    cpu_set_t allowed;
    const int threads = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    const int quota = cgroup_quota_threads();
    return quota && quota < threads ? quota : threads;
}

static void await(Pool *pool, atomic_llong *counter, int64_t target)
{
    for (int i = 0; i < YIELDS_BEFORE_SLEEP; i++) {
        if (*counter >= target)
            return;
        sched_yield();
    }
    pthread_mutex_lock(&pool->lock);
    while (*counter < target)
        pthread_cond_wait(&pool->changed, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

static void wake_sleepers(Pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
}

static void take_tasks(Pool *pool, int thread)
{
    for (int64_t task = pool->next_task++; task < pool->count; task = pool->next_task++)
        pool->run(pool->context, task, thread);
}

static void *work(void *argument)
{
    Pool *pool = argument;
    const int thread = ++pool->next_thread;
    for (int64_t job = 1;; job++) {
        await(pool, &pool->jobs_posted, job);
        if (!pool->run)
            return NULL;
        take_tasks(pool, thread);
        if (++pool->workers_finished == job * (pool->threads - 1))
            wake_sleepers(pool);
    }
}

Pool *pool_create(int threads)
{
    const int wanted = threads > 0 ? threads : pool_available_threads();
    Pool *pool = memory_allocate(1, sizeof *pool);
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->changed, NULL);
    pool->workers = memory_allocate(wanted, sizeof *pool->workers);
    pool->threads = 1;
    while (pool->threads < wanted && pthread_create(&pool->workers[pool->threads], NULL, work, pool) == 0)
        pool->threads++;
    return pool;
}

void pool_destroy(Pool *pool)
{
    if (!pool)
        return;
    pool->run = NULL;
    pool->jobs_posted++;
    wake_sleepers(pool);
    for (int i = 1; i < pool->threads; i++)
        pthread_join(pool->workers[i], NULL);
    pthread_cond_destroy(&pool->changed);
    pthread_mutex_destroy(&pool->lock);
    free(pool->workers);
    free(pool);
}

int pool_threads(const Pool *pool)
{
    return pool->threads;
}

void pool_run(Pool *pool, int64_t count, PoolTask *run, void *context)
{
    if (count <= 1 || pool->threads == 1) {
        for (int64_t task = 0; task < count; task++)
            run(context, task, 0);
        return;
    }
    pool->run = run;
    pool->context = context;
    pool->count = count;
    pool->next_task = 0;
    const int64_t job = ++pool->jobs_posted;
    wake_sleepers(pool);
    take_tasks(pool, 0);
    await(pool, &pool->workers_finished, job * (pool->threads - 1));
}
