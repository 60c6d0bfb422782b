/* pool.h: a thread pool that runs numbered tasks, as a parallel for loop. */
#ifndef PRETRAIN_UTIL_POOL_H
#define PRETRAIN_UTIL_POOL_H

#include <stdint.h>

typedef struct Pool Pool;

/* `thread` is below pool_threads and is for picking scratch memory. Which thread takes a task varies, so a result must
 * not depend on it. */
typedef void PoolTask(void *context, int64_t task, int thread);

/* The processors that this process may use, by its affinity mask and its cgroups' quota. */
int pool_available_threads(void);

/* `threads` counts the caller; 0 means all available. Gives fewer if the system refuses more. */
Pool *pool_create(int threads);
/* Accepts NULL. */
void pool_destroy(Pool *pool);
int pool_threads(const Pool *pool);

/* Runs tasks 0 to count - 1 and returns when all are done. One caller at a time, and not from inside a task. */
void pool_run(Pool *pool, int64_t count, PoolTask *run, void *context);

#endif
