/* progress.c: the report of a logged step, and the bar. */
#include "run/report/progress.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config/keys.h"
#include "util/log.h"
#include "util/memory.h"
#include "util/meter.h"

enum { NARROWEST_BAR = 5, WIDEST_BAR = 30, BAR_TRIMMINGS = 10 };

static UnitText loss_text(double loss, int64_t labels)
{
    UnitText result;
    if (labels)
        snprintf(result.text, sizeof result.text, fabs(loss) < 1e6 ? "%.4f" : "%.3g", loss);
    else
        snprintf(result.text, sizeof result.text, "none");
    return result;
}

static void print_evaluation(int64_t step, const Losses *losses)
{
    const Scores scores = metrics_scores(losses);
    char mlm[128] = "no masked token", nsp[128] = "";
    if (losses->mlm.count)
        snprintf(mlm, sizeof mlm, "mlm loss %s, accuracy %.1f%%", loss_text(scores.mlm_loss, 1).text,
                 100 * scores.mlm_accuracy);
    if (losses->nsp.count)
        snprintf(nsp, sizeof nsp, "; nsp loss %s, accuracy %.1f%%", loss_text(scores.nsp_loss, 1).text,
                 100 * scores.nsp_accuracy);
    log_info("evaluation at step %" PRId64 ": %s%s", step, mlm, nsp);
}

static UnitText steps_text(double steps_per_s)
{
    UnitText result;
    snprintf(result.text, sizeof result.text, steps_per_s < 100 ? "%.3g steps/s" : "%.0f steps/s", steps_per_s);
    return result;
}

/* The caller frees it. */
static char *describe_speed(const StepMetrics *line, const Pace *pace)
{
    char mfu[32] = "", busy[32] = "", memory[64] = "";
    if (!isnan(pace->mfu))
        snprintf(mfu, sizeof mfu, "  MFU %.1f%%", 100 * pace->mfu);
    if (!isnan(pace->load.busy))
        snprintf(busy, sizeof busy, "  GPU %.0f%%", 100 * pace->load.busy);
    if (!isnan(pace->load.used_bytes))
        snprintf(memory, sizeof memory, "  %s", units_bytes((int64_t)pace->load.used_bytes).text);
    const double *shares = pace->shares;
    return memory_format("%s  %s tokens/s%s%s%s  compute %.0f%% data %.0f%% eval %.0f%% save %.0f%%",
                         steps_text(pace->steps_per_s).text, units_count(llround(line->tokens_per_s)).text, mfu, busy,
                         memory, 100 * shares[TIME_COMPUTE], 100 * shares[TIME_DATA], 100 * shares[TIME_EVALUATION],
                         100 * shares[TIME_CHECKPOINTS]);
}

void progress_print_step(const Session *session, const StepMetrics *line, const Pace *pace)
{
    const Config *config = &session->config;
    const Losses *losses = &line->report.losses;
    const Scores scores = metrics_scores(losses);
    char parts[128] = "", left[64] = "";
    if (config->nsp)
        snprintf(parts, sizeof parts, " (mlm %s, nsp %s)", loss_text(scores.mlm_loss, losses->mlm.count).text,
                 loss_text(scores.nsp_loss, losses->nsp.count).text);
    const int columns = log_columns();
    if (!columns) /* a terminal has it in the bar */
        snprintf(left, sizeof left, "  %s left", units_time(pace->seconds_left).text);
    const ValueText steps = key_format(key_find("steps"), config);
    char *result =
        memory_format("step %*" PRId64 "/%s  loss %s%s  grad %.2f  rate %.2e", (int)strlen(steps.text), line->step,
                      steps.text, loss_text(scores.loss, losses->mlm.count + losses->nsp.count).text, parts,
                      line->report.decision.grad_norm, line->learning_rate);
    char *speed = describe_speed(line, pace);
    const bool wraps = columns && strlen(result) + 2 + strlen(speed) >= (size_t)columns;
    log_info("%s%s%s%s", result, wraps ? "\n     " : "  ", speed, left);
    free(speed);
    free(result);
    if (line->evaluation)
        print_evaluation(line->step, line->evaluation);
}

void progress_show_bar(const Session *session, int64_t step, const Losses *losses, double steps_per_s,
                       double seconds_left, bool in_logs_too)
{
    const Config *config = &session->config;
    const int columns = log_columns();
    if (!columns && !in_logs_too)
        return;
    char *figures = memory_format(
        "%" PRId64 "/%s  loss %s  %s tokens/s  %s left", step, key_format(key_find("steps"), config).text,
        loss_text(metrics_scores(losses).loss, losses->mlm.count + losses->nsp.count).text,
        units_count(llround(steps_per_s * config->batch_size * config->seq_len)).text, units_time(seconds_left).text);
    /* In fives, so that the bar does not change its width with every digit. */
    const int64_t room = (columns - (int64_t)strlen(figures) - BAR_TRIMMINGS) / 5 * 5;
    const int64_t steps =
        config->steps == CONFIG_OPEN_STEPS ? step + llround(seconds_left * steps_per_s) : config->steps;
    char *bar =
        memory_format("%s  %s", meter_bar(step, steps, (int)min_i64(max_i64(room, 0), WIDEST_BAR)).text, figures);
    if (columns)
        log_status(room < NARROWEST_BAR ? figures : bar);
    else
        log_info("at step %s", figures);
    free(bar);
    free(figures);
}
