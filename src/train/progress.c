/* progress.c: the start-up summary and the line for a logged step. */
#include "train/progress.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "config/keys.h"
#include "util/log.h"
#include "util/units.h"

static void describe_positions(const Config *config, SamplerStats stats)
{
    const int longest = stats.longest_example, positions = config->model.max_position_embeddings;
    if (!*config->data)
        return; /* a trial's model is not meant to be kept */
    if (longest < config->seq_len)
        log_warning("the longest example has %d tokens, so this run never trains positions %d to %d; use longer "
                    "documents or a lower seq_len",
                    longest, longest, positions - 1);
    else if (longest < positions)
        log_info("positions: this run never trains %d to %d; a later one with --init and --seq_len %d would", longest,
                 positions - 1, (int)min_i64(positions, BATCH_MAX_SEQ_LEN));
}

void progress_describe_run(const Session *session)
{
    const Config *config = &session->config;
    const Dataset *dataset = session->training.dataset;
    const SamplerStats stats = sampler_stats(session->training.sampler);
    const double epochs_a_step = config->batch_size / (double)stats.rows;
    log_info("data: %s in %s, packed into %s, %.1f%% full", units_of(dataset_token_count(dataset), "token").text,
             units_of(dataset_document_count(dataset), "document").text, units_of(stats.rows, "row").text,
             100 * (double)stats.tokens / ((double)stats.rows * config->seq_len));
    log_info("batch: %s of %d, %d a pass; about %s tokens and %s a step", units_of(config->batch_size, "row").text,
             config->seq_len, config->micro_batch, units_count(llround((double)stats.tokens * epochs_a_step)).text,
             units_of(llround((double)stats.examples * epochs_a_step), "example").text);
    log_info("run: %s, %.2f epochs; %s, rate %g, %s schedule with %s of warm-up; in %s",
             units_of(config->steps, "step").text, config->steps * epochs_a_step,
             key_format(key_find("optimizer"), config).text, config->learning_rate,
             key_format(key_find("schedule"), config).text, units_count(config->warmup_steps).text, config->out);
    describe_positions(config, stats);
    if (config->warmup_steps >= config->steps)
        log_warning("warmup_steps = %d is not below steps = %d, so the rate never reaches its peak",
                    config->warmup_steps, config->steps);
}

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

void progress_print_step(const Session *session, const StepMetrics *line)
{
    const Config *config = &session->config;
    const Losses *losses = &line->report.losses;
    const Scores scores = metrics_scores(losses);
    char parts[128] = "", mfu[32] = "";
    if (config->nsp)
        snprintf(parts, sizeof parts, " (mlm %s, nsp %s)", loss_text(scores.mlm_loss, losses->mlm.count).text,
                 loss_text(scores.nsp_loss, losses->nsp.count).text);
    if (!isnan(session_mfu(session, line->tokens_per_s)))
        snprintf(mfu, sizeof mfu, "  MFU %.1f%%", 100 * session_mfu(session, line->tokens_per_s));
    const double tokens_left = (double)(config->steps - line->step) * config->batch_size * config->seq_len;
    log_info("step %*" PRId64 "/%d  loss %s%s  grad %.2f  rate %.2e  %s tokens/s%s  %s left",
             snprintf(NULL, 0, "%d", config->steps), line->step, config->steps,
             loss_text(scores.loss, losses->mlm.count + losses->nsp.count).text, parts, line->report.decision.grad_norm,
             line->learning_rate, units_count(llround(line->tokens_per_s)).text, mfu,
             units_time(tokens_left / line->tokens_per_s).text);
    if (line->evaluation)
        print_evaluation(line->step, line->evaluation);
}
