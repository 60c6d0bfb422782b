/* training_data.c: text is prepared once, under OUT/cache. */
#include "run/training_data.h"

#include <stdlib.h>

#include "util/log.h"
#include "util/memory.h"

static char *cache_folder(const Session *session, bool dry, const char *name)
{
    return dry ? NULL : memory_format("%s/cache/%s", session->config->out, name);
}

bool training_data_open(Session *session, bool dry, Error *error)
{
    const Config *config = session->config;
    char *cache = cache_folder(session, dry, "train");
    bool ok = corpus_open(&session->training, session->plan, session->objective, cache, error);
    free(cache);
    if (!ok)
        return false;
    const char *held_out = dataset_holdout_path(session->training.dataset);
    if (!*config->eval_data && held_out) {
        log_info("evaluating on the documents that `prepare` held out");
        ok = plan_take_holdout(session->plan, held_out, error);
    }
    if (!ok || (!*config->eval_data && !plan_is_trial(session->plan)))
        return ok;
    cache = cache_folder(session, dry, "eval");
    ok = corpus_open_evaluation(&session->evaluation, session->plan, session->objective,
                                dataset_vocab(session->training.dataset), SESSION_EVAL_MASK_PROB, cache, error);
    free(cache);
    return ok;
}
