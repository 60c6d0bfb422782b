/* metrics.c: appending to metrics.jsonl, cutting it back and reading it. Numbers have enough digits for their bits. */
#include "run/report/metrics.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/memory.h"
#include "util/units.h"

static const char line_start[] = "{\"step\": ";

struct Metrics {
    char *path;
    FILE *file;
};

static double mean(double sum, int64_t count)
{
    return count ? sum / (double)count : NAN;
}

Scores metrics_scores(const Losses *losses)
{
    const Tally mlm = losses->mlm, nsp = losses->nsp;
    Scores scores = {.mlm_loss = mean(mlm.loss, mlm.count),
                     .mlm_accuracy = mean((double)mlm.correct, mlm.count),
                     .nsp_loss = mean(nsp.loss, nsp.count),
                     .nsp_accuracy = mean((double)nsp.correct, nsp.count)};
    scores.loss = !nsp.count ? scores.mlm_loss : !mlm.count ? scores.nsp_loss : scores.mlm_loss + scores.nsp_loss;
    return scores;
}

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

static void write_number(FILE *file, const char *prefix, const char *name, double value, int digits)
{
    fprintf(file, ", \"%s%s\": %s", prefix, name, units_real(value, digits, "null").text);
}

static void write_scores(FILE *file, const char *prefix, const Losses *losses)
{
    const Scores scores = metrics_scores(losses);
    write_number(file, prefix, "loss", scores.loss, DBL_DECIMAL_DIG);
    write_number(file, prefix, "mlm_loss", scores.mlm_loss, DBL_DECIMAL_DIG);
    write_number(file, prefix, "nsp_loss", scores.nsp_loss, DBL_DECIMAL_DIG);
    write_number(file, prefix, "mlm_accuracy", scores.mlm_accuracy, FLT_DECIMAL_DIG);
    write_number(file, prefix, "nsp_accuracy", scores.nsp_accuracy, FLT_DECIMAL_DIG);
}

bool metrics_write(Metrics *metrics, const StepMetrics *line, Error *error)
{
    FILE *file = metrics->file;
    fprintf(file, "%s%" PRId64, line_start, line->step);
    write_scores(file, "", &line->report.losses);
    write_number(file, "", "grad_norm", line->report.decision.grad_norm, FLT_DECIMAL_DIG);
    write_number(file, "", "learning_rate", line->learning_rate, DBL_DIG);
    write_number(file, "", "epoch", line->epoch, FLT_DECIMAL_DIG);
    write_number(file, "", "loss_scale", line->report.scaler.loss_scale, DBL_DIG);
    write_number(file, "", "skipped_updates", (double)line->report.scaler.skipped_updates, DBL_DIG);
    if (line->evaluation)
        write_scores(file, "eval_", line->evaluation);
    fprintf(file, ", \"tokens_per_s\": %.1f}\n", line->tokens_per_s);
    return fflush(file) == 0 || write_failed(metrics, error);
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
                                  number_after(line, "\"nsp_loss\": "), number_after(line, "\"eval_loss\": ")},
                  context);
    if (file)
        fclose(file);
    free(line);
    free(path);
    return ok;
}
