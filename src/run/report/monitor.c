/* monitor.c: gathers the figures that depend on the clock, and limits how often they are shown. */
#include "run/report/monitor.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "formats/events.h"
#include "run/report/plot.h"
#include "run/report/progress.h"
#include "util/clock.h"
#include "util/job.h"
#include "util/log.h"
#include "util/memory.h"

static const double bar_period_s = 0.1, longest_silence_s = 60, load_period_s = 1;
static const double first_plot_s = 2, plot_period_s = 10, longest_plot_period_s = 120;
/* Time constants of the moving averages for the bar's speed and for the time left. */
static const double speed_decay_s = 5, estimate_decay_s = 3600;

/* Exponentially decayed sums of steps and seconds. */
typedef struct {
    double steps, seconds;
} Rate;

struct Monitor {
    const Session *session;
    double started, step_ended, paused_seconds; /* in evaluation and checkpoints since the last step */
    double deadline;
    int64_t steps_seen, logged_step;
    Rate recent, overall;
    TimeBreakdown breakdown;
    double next_bar, last_line, next_load, next_plot;
    Nvml *nvml;
    GpuLoad load;
    Events *events;
    Job plotter;
    int64_t plotted_step;
    bool plot_failed;
};

static void give_up_events(Monitor *monitor, const Error *error)
{
    log_warning("%s; the run goes on without TensorBoard events", error->message);
    events_close(monitor->events);
    monitor->events = NULL;
}

Monitor *monitor_open(const Session *session, int64_t step, double deadline)
{
    Monitor *monitor = memory_allocate(1, sizeof *monitor);
    monitor->session = session;
    monitor->deadline = deadline;
    monitor->nvml = nvml_open(session->backend->bus_id);
    Error error;
    monitor->events = events_open(session->config->out, step + 1, &error);
    if (!monitor->events)
        give_up_events(monitor, &error);
    monitor->started = monitor->step_ended = monitor->last_line = clock_seconds();
    monitor->next_plot = monitor->started + first_plot_s;
    monitor->breakdown = time_breakdown_start(monitor->started);
    return monitor;
}

static bool plot(void *context, Error *error)
{
    const Monitor *monitor = context;
    const Session *session = monitor->session;
    char *label = objective_describe_loss(session->objective, &session->config->task);
    const bool ok = plot_losses(session->config->out, monitor->plotted_step, label, error);
    free(label);
    return ok;
}

static void finish_plot(Monitor *monitor)
{
    Error error;
    if (job_finish(&monitor->plotter, &error) || monitor->plot_failed)
        return;
    monitor->plot_failed = true;
    log_warning("the plot is not up to date: %s", error.message);
}

static void start_plot(Monitor *monitor)
{
    finish_plot(monitor);
    if (monitor->plotted_step == monitor->logged_step)
        return;
    monitor->plotted_step = monitor->logged_step;
    job_start(&monitor->plotter, plot, monitor);
}

void monitor_close(Monitor *monitor)
{
    log_status("");
    start_plot(monitor);
    finish_plot(monitor);
    events_close(monitor->events);
    nvml_close(monitor->nvml);
    free(monitor);
}

void monitor_record_time(Monitor *monitor, TimeCategory category, double seconds, bool recurs)
{
    monitor->paused_seconds += category == TIME_DATA ? 0 : seconds;
    double share = 0;
    if (!time_breakdown_record(&monitor->breakdown, category, seconds, clock_seconds(), &share) || !recurs)
        return;
    char *advice = time_breakdown_advise(monitor->session->config, category, share);
    log_warning("%s", advice);
    free(advice);
}

static void add_step(Rate *rate, double seconds, double decay_s)
{
    const double kept = exp(-seconds / decay_s);
    *rate = (Rate){kept * rate->steps + 1, kept * rate->seconds + fmax(seconds, 1e-9)};
}

static double seconds_left(const Monitor *monitor, int64_t step)
{
    if (monitor->session->config->steps == CONFIG_OPEN_STEPS)
        return fmax(monitor->deadline - clock_seconds(), 0);
    return (double)(monitor->session->config->steps - step) * monitor->overall.seconds / monitor->overall.steps;
}

void monitor_step(Monitor *monitor, int64_t step, const FinishedStep *finished)
{
    /* The first step loads kernels and records graphs, so it counts only until there is another. */
    if (++monitor->steps_seen == 2)
        monitor->recent = monitor->overall = (Rate){0, 0};
    const double now = finished->seconds, seconds = now - monitor->step_ended;
    add_step(&monitor->recent, seconds - monitor->paused_seconds, speed_decay_s);
    add_step(&monitor->overall, seconds, estimate_decay_s);
    monitor->step_ended = now;
    monitor->paused_seconds = 0;

    /* Sample the GPU's load here, while it has steps queued: a report may come just after a pause. */
    if (now >= monitor->next_load) {
        monitor->load = nvml_read(monitor->nvml);
        monitor->next_load = now + load_period_s;
    }
    if (now < monitor->next_bar)
        return;
    monitor->next_bar = now + bar_period_s;
    const bool breaks_silence = now - monitor->last_line > longest_silence_s;
    monitor->last_line = breaks_silence ? now : monitor->last_line;
    progress_show_bar(monitor->session, step, &finished->report.losses, monitor->recent.steps / monitor->recent.seconds,
                      seconds_left(monitor, step), breaks_silence);
}

enum { TASK_SCALARS = 1 + BATCH_SLOT_GROUPS * TASK_MAX_METRICS, TAG_BYTES = 64 };

typedef struct {
    Scalar scalars[EVENTS_MOST_SCALARS];
    char tags[EVENTS_MOST_SCALARS][TAG_BYTES];
    int count;
} ScalarList;

static void add_scalar(ScalarList *list, const char *section, const char *name, double value)
{
    snprintf(list->tags[list->count], TAG_BYTES, "%s/%s", section, name);
    list->scalars[list->count] = (Scalar){list->tags[list->count], value};
    list->count++;
}

static void add_task_scalars(ScalarList *list, const char *section, const Objective *objective, const Losses *losses)
{
    add_scalar(list, section, "loss", objective_loss(objective, losses));
    for (int group = 0; group < objective->count; group++) {
        const TaskMetric *metrics = objective->tasks[group]->metrics;
        for (int i = 0; i < TASK_MAX_METRICS && metrics[i].name; i++)
            add_scalar(list, section, metrics[i].name, metrics[i].compute(losses->groups[group]));
    }
}

static void write_events(Monitor *monitor, const StepMetrics *line, const Pace *pace)
{
    const bool scales = monitor->session->backend->precision == PRECISION_FP16;
    const Scalar others[] = {{"train/grad_norm", line->report.decision.grad_norm},
                             {"train/learning_rate", line->learning_rate},
                             {"train/epoch", line->epoch},
                             {"train/loss_scale", scales ? line->report.scaler.loss_scale : NAN},
                             {"speed/tokens_per_s", line->tokens_per_s},
                             {"speed/steps_per_s", pace->steps_per_s},
                             {"speed/mfu", pace->mfu},
                             {"gpu/utilization", pace->load.busy},
                             {"gpu/memory_bytes", pace->load.used_bytes},
                             {"time/compute", pace->shares[TIME_COMPUTE]},
                             {"time/data", pace->shares[TIME_DATA]},
                             {"time/evaluation", pace->shares[TIME_EVALUATION]},
                             {"time/checkpoints", pace->shares[TIME_CHECKPOINTS]}};
    _Static_assert(2 * TASK_SCALARS + COUNT_OF(others) <= EVENTS_MOST_SCALARS, "they make one event");
    ScalarList list = {0};
    add_task_scalars(&list, "train", line->objective, &line->report.losses);
    if (line->evaluation)
        add_task_scalars(&list, "eval", line->objective, line->evaluation);
    for (int i = 0; i < COUNT_OF(others); i++)
        list.scalars[list.count++] = others[i];
    Error error;
    if (monitor->events && !events_write(monitor->events, line->step, list.scalars, list.count, &error))
        give_up_events(monitor, &error);
}

void monitor_report(Monitor *monitor, const StepMetrics *line)
{
    const Config *config = monitor->session->config;
    const double now = clock_seconds();
    Pace pace = {.steps_per_s = line->tokens_per_s / config->batch_size / config->seq_len,
                 .mfu = session_mfu(monitor->session, line->tokens_per_s),
                 .load = monitor->load,
                 .seconds_left = seconds_left(monitor, line->step)};
    time_breakdown_split(&monitor->breakdown, now, pace.shares);
    progress_print_step(monitor->session, line, &pace);
    write_events(monitor, line, &pace);
    monitor->last_line = now;
    monitor->logged_step = line->step;
    if (now >= monitor->next_plot && !job_is_running(&monitor->plotter)) {
        start_plot(monitor);
        monitor->next_plot = now + fmin(plot_period_s + (now - monitor->started) / 100, longest_plot_period_s);
    }
}
