/* metrics.h: metrics.jsonl, a line for each logged step. */
#ifndef PRETRAIN_RUN_REPORT_METRICS_H
#define PRETRAIN_RUN_REPORT_METRICS_H

#include "engine/engine.h"
#include "task/task.h"

typedef struct {
    const Objective *objective;
    int64_t step;
    StepReport report;
    double learning_rate, epoch, tokens_per_s;
    const Losses *evaluation; /* or NULL */
} StepMetrics;

typedef struct Metrics Metrics;

/* Drops the lines after `step`, and an incomplete last line, so that the file ends up as an uninterrupted run's
 * would. */
Metrics *metrics_open(const char *folder, int64_t step, Error *error);
/* Accepts NULL. */
void metrics_close(Metrics *metrics);

bool metrics_write(Metrics *metrics, const StepMetrics *line, Error *error);
/* Call before saving a checkpoint, which must never be ahead of the file. Any thread may call it. */
bool metrics_sync(Metrics *metrics, Error *error);

/* NaN for what a line lacks. */
typedef struct {
    int64_t step;
    double loss, eval_loss;
} LoggedLosses;

/* Calls `visit` for each complete line. */
bool metrics_read_losses(const char *folder, void (*visit)(const LoggedLosses *line, void *context), void *context,
                         Error *error);

#endif
