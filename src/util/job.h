/* job.h: one piece of work at a time on a thread of its own. */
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

/* The last work must have been finished. Where no thread can be had, the work is done before this returns. */
void job_start(Job *job, JobWork *work, void *context);
bool job_is_running(const Job *job);
/* Waits, and gives the work's result once. True if none was started. */
bool job_finish(Job *job, Error *error);

/* pthread_create, for a thread that leaves signals to the others. */
int job_create_thread(pthread_t *thread, void *(*run)(void *argument), void *argument);

#endif
