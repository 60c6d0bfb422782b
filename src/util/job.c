/* job.c: a thread for each start. Joining it is what makes the work's writes visible. */
#include "util/job.h"

#include <assert.h>
#include <signal.h>

int job_create_thread(pthread_t *thread, void *(*run)(void *argument), void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int status = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

static void *run_job(void *argument)
{
    Job *job = argument;
    job->ok = job->work(job->context, &job->error);
    job->running = false;
    return NULL;
}

void job_start(Job *job, JobWork *work, void *context)
{
    assert(!job->started);
    job->work = work;
    job->context = context;
    job->started = true;
    job->running = true;
    job->has_thread = job_create_thread(&job->thread, run_job, job) == 0;
    if (!job->has_thread)
        run_job(job);
}

bool job_is_running(const Job *job)
{
    return job->running;
}

bool job_finish(Job *job, Error *error)
{
    if (!job->started)
        return true;
    if (job->has_thread)
        pthread_join(job->thread, NULL);
    job->started = false;
    if (!job->ok)
        *error = job->error;
    return job->ok;
}
