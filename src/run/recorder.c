/* recorder.c: what is logged depends only on the step's number, never on where a run stopped, so a resumed run writes
 * the same metrics as an uninterrupted one. */
#include "run/recorder.h"

#include <math.h>
#include <stdlib.h>

#include "run/checkpoint/saver.h"
#include "run/deadline.h"
#include "run/divergence.h"
#include "run/report/monitor.h"
#include "run/report/summary.h"
#include "run/schedule.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/memory.h"

struct Recorder {
    Session *session;
    CheckpointState *state; /* its step is the last whose report was read */
    Metrics *metrics;
    Monitor *monitor;
    Saver *saver;
    Deadline deadline;
    Divergence divergence;
    double saved_seconds; /* when the last checkpoint was taken, or the loop began */

    /* Speed is measured over the steps since the last logged one, without evaluations and checkpoints. */
    int64_t window_step;
    double window_seconds;
};

Recorder *recorder_open(Session *session, RunFolder *folder, CheckpointState *state, double start_seconds, Error *error)
{
    const Config *config = session->config;
    /* A run that branches from another folder's checkpoint has no earlier lines of its own. */
    Metrics *metrics = metrics_open(config->out, run_folder_checkpoint_count(folder) ? state->step : 0, error);
    if (!metrics)
        return NULL;
    Recorder *recorder = memory_allocate(1, sizeof *recorder);
    *recorder = (Recorder){.session = session, .state = state, .metrics = metrics, .window_step = state->step};
    const Sampler *evaluation = session->evaluation.sampler;
    recorder->deadline =
        (Deadline){.ends = start_seconds + config->time_limit - state->spent_seconds,
                   .evaluation_steps = evaluation ? (double)sampler_stats(evaluation).rows / config->batch_size : 0,
                   .checkpoint_bytes = parameters_saved_bytes(engine_parameters(session->engine))};
    recorder->divergence = (Divergence){.classes = engine_class_count(session->engine, 0),
                                        .is_fp16 = session->backend->precision == PRECISION_FP16};
    recorder->monitor = monitor_open(session, state->step, recorder->deadline.ends);
    recorder->saver = saver_create(session, folder, metrics);
    recorder->window_seconds = recorder->saved_seconds = clock_seconds();
    return recorder;
}

void recorder_close(Recorder *recorder)
{
    if (!recorder)
        return;
    saver_destroy(recorder->saver);
    monitor_close(recorder->monitor);
    metrics_close(recorder->metrics);
    free(recorder);
}

/* The device works on the queued step while the saver waits for its copy, so that wait is not time lost to checkpoints.
 */
bool recorder_step_queued(Recorder *recorder, Error *error)
{
    if (!recorder)
        return true;
    monitor_record_time(recorder->monitor, TIME_DATA, recorder->session->starved_seconds, true);
    return saver_advance(recorder->saver, error);
}

void recorder_step_finished(Recorder *recorder, int64_t step, const FinishedStep *finished)
{
    if (!recorder)
        return;
    recorder->state->step = step;
    deadline_note_step(&recorder->deadline, step, finished->seconds);
    monitor_step(recorder->monitor, step, finished);
}

static bool write_metrics(Recorder *recorder, const FinishedStep *finished, const Losses *evaluation, Error *error)
{
    const Session *session = recorder->session;
    const Config *config = session->config;
    const int64_t step = recorder->state->step, epoch_rows = sampler_stats(session->training.sampler).rows;
    const double tokens = (double)(step - recorder->window_step) * config->batch_size * config->seq_len;
    const StepMetrics line = {.objective = session->objective,
                              .step = step,
                              .report = finished->report,
                              .learning_rate = schedule_rate(config, step),
                              .epoch = (double)step * config->batch_size / (double)epoch_rows,
                              .tokens_per_s = tokens / fmax(finished->seconds - recorder->window_seconds, 1e-9),
                              .evaluation = evaluation};
    recorder->window_step = step;
    recorder->window_seconds = evaluation ? clock_seconds() : finished->seconds;
    if (!metrics_write(recorder->metrics, &line, error))
        return false;
    monitor_report(recorder->monitor, &line);
    return true;
}

bool recorder_log_step(Recorder *recorder, const FinishedStep *finished, const Losses *evaluation,
                       double evaluation_seconds, Error *error)
{
    if (!recorder)
        return true;
    const Config *config = recorder->session->config;
    const int64_t step = recorder->state->step;
    if (evaluation) {
        monitor_record_time(recorder->monitor, TIME_EVALUATION, evaluation_seconds, step < config->steps);
        deadline_note_evaluation(&recorder->deadline, evaluation_seconds);
    }
    const bool logs = step == 1 || step == config->steps || schedule_is_due(step, config->log_every) || evaluation;
    return (!logs || write_metrics(recorder, finished, evaluation, error)) &&
           divergence_check_step(&recorder->divergence, step, &finished->report, error);
}

int recorder_choose_decay(Recorder *recorder, int64_t step)
{
    if (!recorder)
        return 0;
    return deadline_decay_steps(&recorder->deadline, recorder->session->config, step);
}

void recorder_decay_began(Recorder *recorder)
{
    if (!recorder)
        return;
    const Config *config = recorder->session->config;
    /* The state still has decay_steps as the user gave it. */
    const double wanted = deadline_wanted_decay(&recorder->state->config, config->steps - config->decay_steps);
    recorder->state->config = *config;
    recorder->state->chose_steps = true;
    if (config->decay_steps < wanted / 2)
        log_warning("the time left allows a decay of only %d steps, where %.0f were wanted", config->decay_steps,
                    wanted);
    summary_warn_of_length(recorder->session);
}

bool recorder_checkpoint_is_due(const Recorder *recorder, int64_t step)
{
    if (!recorder)
        return false;
    const Period every = recorder->session->config->checkpoint_every;
    return schedule_is_due(step, every.steps) ||
           (every.seconds > 0 && clock_seconds() - recorder->saved_seconds >= every.seconds);
}

bool recorder_save(Recorder *recorder, bool last, Error *error)
{
    if (!recorder || (recorder->divergence.failed_steps && !last))
        return true;
    Session *session = recorder->session;
    const Config *config = session->config;
    const Divergence *divergence = &recorder->divergence;
    CheckpointState *state = recorder->state;
    const double began = clock_seconds();
    /* The latest update has not been checked by any step yet. It can leave weights that are finite, but so large that
     * the model's output is not. Evaluating one row detects that before they replace a good checkpoint. */
    Losses probe;
    if (!session_score(session, session->training.sampler, 1, 1, &probe, error) ||
        !divergence_check_finite(divergence, &probe, error) ||
        !engine_read_scaler(session->engine, &state->scaler, error) ||
        !engine_read_fp8_scales(session->engine, &state->fp8_scales, error))
        return false;
    if (config->steps == CONFIG_OPEN_STEPS)
        state->spent_seconds = config->time_limit - (recorder->deadline.ends - clock_seconds());
    /* If the loss has diverged, all older checkpoints are kept. */
    const int keep =
        divergence->failed_steps || divergence_exceeds_limit(divergence, &probe) ? 0 : config->keep_checkpoints;
    if (!saver_save(recorder->saver, state, keep, last, error))
        return false;
    recorder->saved_seconds = clock_seconds();
    recorder->window_seconds += recorder->saved_seconds - began;
    monitor_record_time(recorder->monitor, TIME_CHECKPOINTS, recorder->saved_seconds - began, !last);
    return true;
}
