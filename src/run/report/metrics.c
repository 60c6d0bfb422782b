/* metrics.c: appending to metrics.jsonl, truncating it and reading it. Numbers have enough digits to round-trip. */
#include "run/report/metrics.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/json_line.h"
#include "util/memory.h"

static const char line_start[] = "{\"step\": ";

struct Metrics {
    char *path;
    FILE *file;
};

static bool write_failed(const Metrics *metrics, Error *error)
{
    return error_set(error, ERROR_SYSTEM,
                     "%s: cannot write it: %s; check the disk's free space and run the command again", metrics->path,
                     strerror(errno));
}

static int64_t bytes_up_to_step(FILE *file, int64_t step)
{
    char *line = NULL;
    size_t capacity = 0;
    int64_t kept = 0;
    for (ssize_t length; step && (length = getline(&line, &capacity, file)) > 0; kept += length) {
        const bool ours = strncmp(line, line_start, strlen(line_start)) == 0;
        if (line[length - 1] != '\n' || (ours && strtoll(line + strlen(line_start), NULL, 10) > step))
            break;
    }
    free(line);
    return kept;
}

Metrics *metrics_open(const char *folder, int64_t step, Error *error)
{
    Metrics *metrics = memory_allocate(1, sizeof *metrics);
    metrics->path = memory_format("%s/metrics.jsonl", folder);
    metrics->file = fopen(metrics->path, "a+e");
    if (metrics->file && fseek(metrics->file, 0, SEEK_SET) == 0) {
        const int64_t kept = bytes_up_to_step(metrics->file, step);
        if (!ferror(metrics->file) && ftruncate(fileno(metrics->file), kept) == 0 &&
            fseek(metrics->file, 0, SEEK_END) == 0)
            return metrics;
    }
    write_failed(metrics, error);
    metrics_close(metrics);
    return NULL;
}

void metrics_close(Metrics *metrics)
{
    if (!metrics)
        return;
    if (metrics->file)
        fclose(metrics->file);
    free(metrics->path);
    free(metrics);
}

static void add_prefixed(JsonLine *json, const char *prefix, const char *name, double value, int digits)
{
    char *key = memory_format("%s%s", prefix, name);
    json_line_add(json, key, value, digits);
    free(key);
}

/* The total loss, then each task's loss, then each task's next metric. */
static void add_metrics(JsonLine *json, const char *prefix, const Objective *objective, const Losses *losses)
{
    add_prefixed(json, prefix, "loss", objective_loss(objective, losses), DBL_DECIMAL_DIG);
    for (int i = 0; i < TASK_MAX_METRICS; i++) {
        for (int group = 0; group < objective->count; group++) {
            const TaskMetric *metric = &objective->tasks[group]->metrics[i];
            if (metric->name)
                add_prefixed(json, prefix, metric->name, metric->compute(losses->groups[group]), metric->digits);
        }
    }
}

bool metrics_write(Metrics *metrics, const StepMetrics *line, Error *error)
{
    JsonLine json = {.file = metrics->file};
    json_line_add(&json, "step", (double)line->step, DBL_DIG);
    add_metrics(&json, "", line->objective, &line->report.losses);
    json_line_add(&json, "grad_norm", line->report.decision.grad_norm, FLT_DECIMAL_DIG);
    json_line_add(&json, "learning_rate", line->learning_rate, DBL_DIG);
    json_line_add(&json, "epoch", line->epoch, FLT_DECIMAL_DIG);
    json_line_add(&json, "loss_scale", line->report.scaler.loss_scale, DBL_DIG);
    json_line_add(&json, "skipped_updates", (double)line->report.scaler.skipped_updates, DBL_DIG);
    if (line->evaluation)
        add_metrics(&json, "eval_", line->objective, line->evaluation);
    json_line_add(&json, "tokens_per_s", round(10 * line->tokens_per_s) / 10, DBL_DIG);
    json_line_end(&json);
    return (fflush(metrics->file) == 0 && !ferror(metrics->file)) || write_failed(metrics, error);
}

bool metrics_sync(Metrics *metrics, Error *error)
{
    return fsync(fileno(metrics->file)) == 0 || write_failed(metrics, error);
}

static double number_after(const char *line, const char *label)
{
    const char *found = strstr(line, label);
    char *end = NULL;
    const double number = found ? strtod(found + strlen(label), &end) : NAN;
    return found && end != found + strlen(label) ? number : NAN;
}

bool metrics_read_losses(const char *folder, void (*visit)(const LoggedLosses *line, void *context), void *context,
                         Error *error)
{
    char *path = memory_format("%s/metrics.jsonl", folder), *line = NULL;
    FILE *file = fopen(path, "re");
    const bool ok = file || error_set(error, ERROR_SYSTEM, "%s: cannot read it: %s", path, strerror(errno));
    size_t capacity = 0;
    for (ssize_t length; file && (length = getline(&line, &capacity, file)) > 0 && line[length - 1] == '\n';)
        if (strncmp(line, line_start, strlen(line_start)) == 0)
            visit(&(LoggedLosses){strtoll(line + strlen(line_start), NULL, 10), number_after(line, "\"loss\": "),
                                  number_after(line, "\"eval_loss\": ")},
                  context);
    if (file)
        fclose(file);
    free(line);
    free(path);
    return ok;
}
