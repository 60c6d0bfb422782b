/* pool.c: task numbers continue from one job to the next, and a job ends when its tasks have finished. So the caller
 * never waits for an idle worker, which a busy machine may not schedule for milliseconds. A waiting thread spins
 * briefly, since a training step hands out thousands of short jobs, and then sleeps. */
#include "util/pool.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "util/base.h"
#include "util/cgroup.h"
#include "util/clock.h"
#include "util/memory.h"

static const double SPIN_SECONDS = 200e-6;

struct Pool {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t *workers;
    int threads;
    atomic_int next_thread, sleepers;
    atomic_bool closing;
    atomic_llong posted, claimed, finished; /* counts of tasks: posted >= claimed >= finished */

    /* The job, which cannot change while a claimed task is unfinished. */
    PoolTask *run;
    void *context;
    int64_t first_task;
};

int pool_available_threads(void)
{
    cpu_set_t allowed;
    const int threads = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    return (int)min_i64(threads, cgroup_cores(""));
}

static void await(Pool *pool, atomic_llong *counter, int64_t target)
{
    for (const double deadline = clock_seconds() + SPIN_SECONDS; clock_seconds() < deadline;)
        if (*counter >= target)
            return;
    pthread_mutex_lock(&pool->lock);
    pool->sleepers++;
    while (*counter < target && !pool->closing)
        pthread_cond_wait(&pool->changed, &pool->lock);
    pool->sleepers--;
    pthread_mutex_unlock(&pool->lock);
}

static void wake_sleepers(Pool *pool)
{
    if (!pool->sleepers)
        return;
    pthread_mutex_lock(&pool->lock);
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
}

/* Returns the number of the next task, which was not yet posted. */
static int64_t take_tasks(Pool *pool, int thread)
{
    long long task = pool->claimed;
    while (task < pool->posted) {
        if (!atomic_compare_exchange_weak(&pool->claimed, &task, task + 1))
            continue;
        pool->run(pool->context, task - pool->first_task, thread);
        if (++pool->finished == pool->posted && thread != 0)
            wake_sleepers(pool);
        task = pool->claimed;
    }
    return task;
}

static void *work(void *argument)
{
    Pool *pool = argument;
    const int thread = ++pool->next_thread;
    while (!pool->closing)
        await(pool, &pool->posted, take_tasks(pool, thread) + 1);
    return NULL;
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
    pool->closing = true;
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
    pool->first_task = pool->posted;
    pool->posted += count;
    wake_sleepers(pool);
    take_tasks(pool, 0);
    await(pool, &pool->finished, pool->first_task + count);
}
