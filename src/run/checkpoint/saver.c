/* saver.c: every call to the back end is made on the training thread. The writer sees only host memory. */
#include "run/checkpoint/saver.h"

#include <stdlib.h>

#include "util/job.h"
#include "util/log.h"
#include "util/memory.h"
#include "util/units.h"

struct Saver {
    Session *session;
    Series *series;
    Metrics *metrics;
    bool lacks_memory, copying;

    /* The checkpoint under way. */
    CheckpointState state;
    const Parameters *parameters;
    Job writer;
};

Saver *saver_create(Session *session, Series *series, Metrics *metrics)
{
    Saver *saver = memory_allocate(1, sizeof *saver);
    saver->session = session;
    saver->series = series;
    saver->metrics = metrics;
    return saver;
}

void saver_destroy(Saver *saver)
{
    Error error;
    if (!job_finish(&saver->writer, &error))
        log_warning("%s", error.message);
    free(saver);
}

static bool write_files(void *context, Error *error)
{
    const Saver *saver = context;
    const Corpus *corpus = &saver->session->training;
    /* The two have the same entries, but the model's own may carry tokenizer files that the shards lack. */
    const Vocab *vocab = *saver->state.config.init ? corpus->given_vocab : dataset_vocab(corpus->dataset);
    metrics_sync(saver->metrics);
    if (!series_save(saver->series, &saver->state, saver->parameters, vocab, error))
        return false;
    char *path = series_path(saver->series, 0);
    log_info("saved %s", path);
    free(path);
    return true;
}

static bool start_writing(Saver *saver, Error *error)
{
    if (!saver->copying)
        return true;
    saver->copying = false;
    if (!engine_end_snapshot(saver->session->engine, error))
        return false;
    job_start(&saver->writer, write_files, saver);
    return true;
}

bool saver_advance(Saver *saver, Error *error)
{
    return start_writing(saver, error) && (job_is_running(&saver->writer) || job_finish(&saver->writer, error));
}

bool saver_finish(Saver *saver, Error *error)
{
    return start_writing(saver, error) && job_finish(&saver->writer, error);
}

bool saver_save(Saver *saver, const CheckpointState *state, bool last, Error *error)
{
    Engine *engine = saver->session->engine;
    if (!saver_finish(saver, error))
        return false;
    metrics_flush(saver->metrics);
    saver->state = *state;
    saver->parameters = last || saver->lacks_memory ? NULL : engine_begin_snapshot(engine);
    if (saver->parameters) {
        saver->copying = true;
        /* The CPU has made its copy already. */
        return saver->session->backend->is_gpu || start_writing(saver, error);
    }
    saver->parameters = engine_parameters(engine);
    if (!last && !saver->lacks_memory)
        log_info("the host cannot spare %s for a copy of the state, so training pauses while checkpoints are written",
                 units_bytes(parameters_saved_bytes(saver->parameters)).text);
    saver->lacks_memory |= !last;
    return write_files(saver, error);
}
