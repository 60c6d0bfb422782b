/* job.h: running one function at a time on a background thread. */
#ifndef PRETRAIN_UTIL_JOB_H
#define PRETRAIN_UTIL_JOB_H

#include <pthread.h>
#include <stdatomic.h>

#include "util/error.h"

typedef bool JobWork(void *context, Error *error);

/* Starts zeroed. */
typedef struct {
    JobWork *work;
    void *context;
    pthread_t thread;
    bool started, has_thread, ok;
    atomic_bool running;
    Error error;
} Job;

/* job_finish must have followed any earlier start. If no thread can be created, the work runs before this returns. */
void job_start(Job *job, JobWork *work, void *context);
bool job_is_running(const Job *job);
/* Waits for the work and returns its result. True if none was started since the last call. */
bool job_finish(Job *job, Error *error);

/* pthread_create, with all signals blocked in the new thread. */
int job_create_thread(pthread_t *thread, void *(*run)(void *argument), void *argument);

#endif
