/* loop.c: queues steps ahead of the device and reads their reports late. The queue runs dry only for an evaluation, and
 * for the check before a checkpoint. What is logged and evaluated depends on the step's number alone, never on where a
 * run stopped, so that a resumed run writes the same metrics as an unbroken one. */
#include "run/loop.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "config/keys.h"
#include "run/checkpoint/saver.h"
#include "run/deadline.h"
#include "run/distributed.h"
#include "run/interrupt.h"
#include "run/report/metrics.h"
#include "run/report/monitor.h"
#include "run/report/summary.h"
#include "run/schedule.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/units.h"

enum { MOST_FAILED_STEPS = 10 };

typedef struct {
    Session *session;
    RunFolder *folder;
    CheckpointState *state; /* its step is the last whose report was read */
    Metrics *metrics;
    Monitor *monitor;
    Saver *saver;
    Loader *loader;
    int64_t queued_step;
    Deadline deadline;
    double saved_seconds; /* when the last checkpoint was taken, or the loop began */
    int failed_steps;     /* in a row: with a wild loss, or skipped with no loss scale left to lower */
    double wild_loss;     /* an MLM loss above this is divergence, not noise; 0 until a step has had one */

    /* Speed is taken over the steps since the last logged one, without evaluations and checkpoints. */
    int64_t window_step;
    double window_seconds;
} Loop;

int64_t loop_last_step(const Config *config)
{
    return config->stop_after == CONFIG_NEVER ? config->steps : min_i64(config->stop_after, config->steps);
}

static bool is_due(int64_t step, int every)
{
    return every && step % every == 0;
}

static bool evaluates_at(const Session *session, int64_t step)
{
    return session->evaluation.sampler && (is_due(step, session->config.eval_every) || step == session->config.steps);
}

static bool diverged(const Loop *loop, const char *symptom, Error *error)
{
    return error_set(error, ERROR_SYSTEM, "the run has diverged: %s; lower learning_rate or raise warmup_steps%s",
                     symptom, loop->session->backend->precision == PRECISION_FP16 ? ", or leave fp16" : "");
}

static bool is_wild(const Loop *loop, Tally mlm)
{
    return loop->wild_loss > 0 && mlm.loss > loop->wild_loss * (double)mlm.count;
}

static bool watch_for_divergence(Loop *loop, const StepReport *report, Error *error)
{
    const int64_t step = loop->state->step;
    const Tally mlm = report->losses.mlm;
    /* Three times a blind guess's loss, unless large initial weights start near that. */
    if (loop->wild_loss == 0 && mlm.count)
        loop->wild_loss = fmax(3 * log(loop->session->config.model.vocab_size), 2 * mlm.loss / (double)mlm.count);
    const bool skipped = report->decision.skipped;
    if (skipped && report->scaler.loss_scale > 1)
        log_info("step %" PRId64 " overflowed fp16 and was skipped; the loss scale is now %.0f", step,
                 report->scaler.loss_scale);
    else if (!skipped && !is_wild(loop, mlm))
        loop->failed_steps = 0;
    else if (++loop->failed_steps == 1)
        log_warning("step %" PRId64 " %s", step,
                    skipped ? "was skipped, because its gradient is not finite"
                            : "has a loss far above a blind guess's");
    return loop->failed_steps < MOST_FAILED_STEPS ||
           diverged(loop, skipped ? "its gradients are no longer finite" : "its loss has blown up", error);
}

static bool log_step(Loop *loop, const FinishedStep *finished, Error *error)
{
    Session *session = loop->session;
    const Config *config = &session->config;
    const int64_t step = loop->state->step;
    const double tokens = (double)(step - loop->window_step) * config->batch_size * config->seq_len;
    StepMetrics line = {.step = step,
                        .report = finished->report,
                        .learning_rate = schedule_rate(config, step),
                        .epoch =
                            (double)step * config->batch_size / (double)sampler_stats(session->training.sampler).rows,
                        .tokens_per_s = tokens / fmax(finished->seconds - loop->window_seconds, 1e-9)};
    Losses evaluation;
    if (evaluates_at(session, step)) {
        const double began = clock_seconds();
        if (!session_evaluate(session, &evaluation, error))
            return false;
        monitor_book(loop->monitor, TIME_EVALUATION, clock_seconds() - began, step < config->steps);
        deadline_note_evaluation(&loop->deadline, clock_seconds() - began);
        line.evaluation = &evaluation;
    }
    loop->window_step = step;
    loop->window_seconds = line.evaluation ? clock_seconds() : finished->seconds;
    if (!metrics_write(loop->metrics, &line, error))
        return false;
    monitor_report(loop->monitor, &line);
    return true;
}

/* A step that evaluates is always the last one queued, so the evaluation sees that step's weights. */
static bool read_reports(Loop *loop, bool drain, Error *error)
{
    const Config *config = &loop->session->config;
    while (session_has_step(loop->session, drain)) {
        FinishedStep finished;
        if (!session_take_step(loop->session, &finished, error))
            return false;
        const int64_t step = ++loop->state->step;
        deadline_note_step(&loop->deadline, step, finished.seconds);
        monitor_step(loop->monitor, step, &finished);
        const bool logs =
            step == 1 || step == config->steps || is_due(step, config->log_every) || evaluates_at(loop->session, step);
        if ((logs && !log_step(loop, &finished, error)) || !watch_for_divergence(loop, &finished.report, error))
            return false;
    }
    return true;
}

/* An update can leave weights that are finite but so large that the model is not, and no report has shown that yet. One
 * row through the model does, before such weights push a good checkpoint out. */
static bool check_weights(Loop *loop, Losses *losses, Error *error)
{
    return session_score(loop->session, loop->session->training.sampler, 1, 1, losses, error) &&
           (isfinite(losses->mlm.loss + losses->nsp.loss) || diverged(loop, "its loss is no longer finite", error));
}

static bool save(Loop *loop, bool last, Error *error)
{
    const Session *session = loop->session;
    const double began = clock_seconds();
    Losses probe;
    if (!check_weights(loop, &probe, error) || !engine_read_scaler(session->engine, &loop->state->scaler, error) ||
        !engine_read_fp8_scales(session->engine, &loop->state->fp8_scales, error))
        return false;
    if (session->config.steps == CONFIG_OPEN_STEPS)
        loop->state->spent_seconds = session->config.time_limit - (loop->deadline.ends - clock_seconds());
    const int keep = loop->failed_steps || is_wild(loop, probe.mlm) ? 0 : session->config.keep_checkpoints;
    if (!saver_save(loop->saver, loop->state, keep, last, error))
        return false;
    loop->saved_seconds = clock_seconds();
    loop->window_seconds += loop->saved_seconds - began;
    monitor_book(loop->monitor, TIME_CHECKPOINTS, loop->saved_seconds - began, !last);
    return true;
}

static bool checkpoint_is_due(const Loop *loop, int64_t step)
{
    const Period every = loop->session->config.checkpoint_every;
    return is_due(step, every.steps) || (every.seconds > 0 && clock_seconds() - loop->saved_seconds >= every.seconds);
}

/* While the saver waits for its copy the device works on this step, so that is not time lost to checkpoints. */
static bool queue_step(Loop *loop, Error *error)
{
    Session *session = loop->session;
    session->starved_seconds = 0;
    if (!session_queue_step(session, loop->loader, schedule_rate(&session->config, ++loop->queued_step), error))
        return false;
    monitor_book(loop->monitor, TIME_DATA, session->starved_seconds, true);
    return saver_advance(loop->saver, error);
}

/* Gives every rank the decay that rank 0 begins after `step`, and says whether there is one. */
static bool begin_decay(Session *session, int64_t step, int decay_steps)
{
    Config *config = &session->config;
    if (config->steps != CONFIG_OPEN_STEPS)
        return false;
    group_broadcast(session->group, &decay_steps, sizeof decay_steps);
    if (decay_steps) {
        config->decay_steps = decay_steps;
        config->steps = (int)(step + decay_steps);
        log_info("the decay begins, and will end at step %d, before the time does", config->steps);
    }
    return decay_steps > 0;
}

/* Rank 0's part. */
static bool choose_steps(Loop *loop)
{
    Session *session = loop->session;
    const Config *config = &session->config;
    const int64_t step = loop->queued_step;
    const double wanted = deadline_wanted_decay(config, step);
    if (!begin_decay(session, step, deadline_decay_steps(&loop->deadline, config, step)))
        return false;
    loop->state->config = *config;
    loop->state->chose_steps = true;
    if (config->decay_steps < wanted / 2)
        log_warning("the time left allows a decay of only %d steps, where %.0f were wanted", config->decay_steps,
                    wanted);
    summary_warn_of_length(session);
    return true;
}

/* NULL to go on. Any rank's reason stops all after the same step. */
static const char *reason_to_stop(Session *session, int64_t queued_step, double start_seconds)
{
    static const char *const reasons[] = {"time_limit", "SIGINT", "SIGTERM", "SIGUSR1"};
    const Config *config = &session->config;
    if (queued_step >= loop_last_step(config))
        return "stop_after";
    const bool is_late = config->time_limit > 0 && clock_seconds() - start_seconds >= config->time_limit;
    const char *own = is_late ? reasons[0] : interrupt_pending();
    int64_t votes[COUNT_OF(reasons)];
    for (int i = 0; i < COUNT_OF(reasons); i++)
        votes[i] = own && strcmp(own, reasons[i]) == 0;
    group_all_reduce(session->group, votes, COUNT_OF(votes), ELEMENT_INT64);
    for (int i = 0; i < COUNT_OF(reasons); i++)
        if (votes[i])
            return reasons[i];
    return NULL;
}

/* Leaves every report read, and the reason for stopping in `reason`. */
static bool take_steps(Loop *loop, double start_seconds, const char **reason, Error *error)
{
    Session *session = loop->session;
    const Config *config = &session->config;
    loop->loader = loader_start(session->training.sampler, config->micro_batch, loop->queued_step + 1,
                                loop_last_step(config), error);
    if (!loop->loader)
        return false;
    for (;;) {
        if (!queue_step(loop, error))
            return false;
        const bool saves = choose_steps(loop) || checkpoint_is_due(loop, loop->queued_step);
        if (!read_reports(loop, saves || evaluates_at(session, loop->queued_step), error))
            return false;
        *reason = reason_to_stop(session, loop->queued_step, start_seconds);
        if (*reason)
            return read_reports(loop, true, error);
        if (saves && !loop->failed_steps && !save(loop, false, error))
            return false;
    }
}

static void explain_failure(const Loop *loop, Error *error)
{
    error_prefix(error, "after step %" PRId64, loop->state->step);
    if (!run_folder_checkpoint_count(loop->folder))
        return;
    char *path = run_folder_checkpoint(loop->folder, 0);
    error_write(error, error->kind, "%s. The newest checkpoint, %s, is intact", error->message, path);
    free(path);
}

bool loop_run(Session *session, RunFolder *folder, CheckpointState *state, double start_seconds, Error *error)
{
    const Config *config = &session->config;
    /* A run that branches from another folder's checkpoint has no earlier lines of its own. */
    const int64_t logged_step = run_folder_checkpoint_count(folder) ? state->step : 0;
    Loop loop = {.session = session,
                 .folder = folder,
                 .state = state,
                 .metrics = metrics_open(config->out, logged_step, error),
                 .queued_step = state->step,
                 .window_step = state->step};
    if (!loop.metrics)
        return false;
    const Sampler *evaluation = session->evaluation.sampler;
    loop.deadline =
        (Deadline){.ends = start_seconds + config->time_limit - state->spent_seconds,
                   .evaluation_steps = evaluation ? (double)sampler_stats(evaluation).rows / config->batch_size : 0,
                   .checkpoint_bytes = parameters_saved_bytes(engine_parameters(session->engine))};
    loop.monitor = monitor_open(session, state->step, loop.deadline.ends);
    loop.saver = saver_create(session, folder, loop.metrics);
    loop.window_seconds = loop.saved_seconds = clock_seconds();
    const char *reason = "stop_after";
    const bool ok = (state->step >= loop_last_step(config) || take_steps(&loop, start_seconds, &reason, error)) &&
                    save(&loop, true, error) && distributed_compare_weights(session, error);
    loader_stop(loop.loader);
    saver_destroy(loop.saver);
    monitor_close(loop.monitor);
    metrics_close(loop.metrics);
    if (!ok)
        explain_failure(&loop, error);
    else if (state->step == config->steps)
        log_info("done in %s; %s/latest is a Hugging Face model folder%s",
                 units_time(clock_seconds() - start_seconds).text, config->out,
                 config->model.adapter_size ? ", whose adapters need scripts/load_adapters.py" : "");
    else
        log_info("stopped after step %" PRId64 " of %s (%s); to go on, run the same command%s", state->step,
                 key_format(key_find("steps"), config).text, reason,
                 state->step == config->stop_after ? " without stop_after" : " again");
    return ok;
}

static bool drop_reports(Session *session, bool drain, Error *error)
{
    FinishedStep finished;
    while (session_has_step(session, drain))
        if (!session_take_step(session, &finished, error))
            return false;
    return true;
}

bool loop_follow(Session *session, int64_t step, double start_seconds, Error *error)
{
    const Config *config = &session->config;
    Loader *loader =
        loader_start(session->training.sampler, config->micro_batch, step + 1, loop_last_step(config), error);
    bool ok = loader != NULL;
    for (bool stops = step >= loop_last_step(config); ok && !stops;) {
        Losses losses;
        const bool evaluates = evaluates_at(session, ++step);
        ok = session_queue_step(session, loader, schedule_rate(config, step), error);
        if (ok)
            begin_decay(session, step, 0);
        ok = ok && drop_reports(session, evaluates, error) && (!evaluates || session_evaluate(session, &losses, error));
        stops = ok && reason_to_stop(session, step, start_seconds);
    }
    loader_stop(loader);
    if (ok && drop_reports(session, true, error) && distributed_compare_weights(session, error))
        return true;
    error_prefix(error, "at step %" PRId64, step);
    return false;
}
