/* restore.c: a checkpoint that records a loss limit was checked against it when it was saved. An older one
 * records neither a limit nor a best step, so both are recovered from metrics.jsonl, and its weights are checked now.
 */
#include "run/restore.h"

#include <math.h>

#include "run/checkpoint/weights.h"
#include "run/divergence.h"
#include "run/report/metrics.h"

typedef struct {
    const Session *session;
    const Series *series;
    CheckpointState *state;
} Recovery;

static void recover_from_line(const LoggedStep *line, void *context)
{
    const Recovery *recovery = context;
    CheckpointState *state = recovery->state;
    BestCheckpoint *best = &state->validation.best;
    if (state->loss_limit == 0 && isfinite(line->loss))
        state->loss_limit = divergence_limit(recovery->session, line->loss);
    if (line->step <= state->step && isfinite(line->eval_loss) && series_has_step(recovery->series, line->step) &&
        (!best->step || line->eval_loss < best->loss))
        *best = (BestCheckpoint){.step = line->step, .loss = line->eval_loss};
}

static bool load(const Session *session, const Resume *resume, Error *error)
{
    Scaler scaler = resume->state.scaler;
    if (resume->state.config.precision != PRECISION_FP16)
        scaler.loss_scale = 0;
    engine_write_scaler(session->engine, &scaler);
    return weights_load(engine_parameters(session->engine), resume->checkpoint, error);
}

static WeightsHealth check_unchecked(const Session *session, CheckpointState *state, const Series *series, Error *error)
{
    state->validation.eval_fingerprint = state->eval_fingerprint;
    if (series_has_step(series, state->step))
        metrics_read(session->config->out, recover_from_line, &(Recovery){session, series, state}, &(Error){0});
    Divergence divergence;
    const WeightsHealth health = divergence_open(&divergence, session, state->loss_limit, error)
                                     ? divergence_check_weights(&divergence, error)
                                     : WEIGHTS_UNUSABLE;
    divergence_close(&divergence);
    return health;
}

bool restore_checkpoint(const Session *session, Resume *resume, const RunFolder *folder, Error *error)
{
    while (load(session, resume, error)) {
        if (resume->state.loss_limit > 0 || resume->state.step == 0)
            return true;
        const WeightsHealth health = check_unchecked(session, &resume->state, run_folder_series(folder), error);
        if (health != WEIGHTS_BLOWN_UP || !resume_find_earlier(resume, folder, session->config, error))
            return health == WEIGHTS_HEALTHY;
    }
    return false;
}
