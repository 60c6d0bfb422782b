/* compare.c: `pretrain compare`: fine-tunes models on several seeds, and says whether their scores differ by more than
 * the seeds' do. Each run is a child process, so that it starts its device and its ranks as `finetune` does. */
#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/arguments.h"
#include "cli/children.h"
#include "cli/commands.h"
#include "cli/signals.h"
#include "run/comparison.h"
#include "run/trainer.h"
#include "util/log.h"
#include "util/memory.h"
#include "util/quote.h"
#include "util/statistics.h"

enum { DEFAULT_SEEDS = 3, MOST_SEEDS = 1000 };

static const double false_alarm_rate = 0.05;

typedef struct {
    Config settings;
    char **models;
    int model_count, seeds;
    const char *metric;
    double *scores; /* [models, seeds] */
} Job;

static bool fine_tune(void *run, Error *error)
{
    return trainer_run(run, &training_signals, error);
}

static double *scores_of(const Job *job, int model)
{
    return job->scores + (int64_t)model * job->seeds;
}

/* Leaves NaN for a run that was stopped. */
static bool run_one(Job *job, int model, int seed_index, Error *error)
{
    double *score = scores_of(job, model) + seed_index;
    Config run;
    if (!comparison_configure(&job->settings, job->models[model], seed_index, &run, error))
        return false;
    *score = comparison_read_score(&run, job->metric);
    log_info("run %d of %d: %s with seed %lld, %s %s", seed_index * job->model_count + model + 1,
             job->seeds * job->model_count, job->models[model], (long long)run.seed,
             isnan(*score) ? "in" : "already done in", run.out);
    if (!isnan(*score) || training_signals.pending())
        return true;
    if (!children_run(fine_tune, &run, training_signals.pending, error))
        return false;
    *score = comparison_read_score(&run, job->metric);
    return !isnan(*score) || training_signals.pending() ||
           error_set(error, ERROR_SYSTEM,
                     "%s: the run ended without a last score; run the same command again, and if this comes again, "
                     "remove that folder",
                     run.out);
}

static void print_json(const Job *job, int model, Sample sample)
{
    json_t *scores = json_array();
    for (int i = 0; i < job->seeds; i++)
        json_array_append_new(scores, json_real(scores_of(job, model)[i]));
    char *name = quote_for_terminal(text_of(job->models[model]));
    json_t *json = json_pack("{s:s, s:s, s:f, s:f, s:o}", "model", name, "metric", job->metric, "mean", sample.mean,
                             "deviation", sample.deviation, "scores", scores);
    json_dumpf(json, stdout, 0);
    putchar('\n');
    json_decref(json);
    free(name);
}

static void print_row(const Job *job, int model, Sample sample)
{
    int width = (int)strlen("model");
    for (int i = 0; i < job->model_count; i++)
        width = (int)max_i64(width, (int64_t)strlen(job->models[i]));
    if (model == 0)
        printf("%-*s  %11s  %9s  %s\n", width, "model", job->metric, "deviation", "by seed");
    char *name = quote_for_terminal(text_of(job->models[model]));
    printf("%-*s  %11.4f  %9.4f ", width, name, sample.mean, sample.deviation);
    for (int i = 0; i < job->seeds; i++)
        printf(" %.4f", scores_of(job, model)[i]);
    putchar('\n');
    free(name);
}

/* Each model is set against the first, and those tests share the rate of false alarms. The caller frees it. */
static char *describe_difference(const Job *job, int model)
{
    const Sample first = statistics_summarize(scores_of(job, 0), job->seeds),
                 other = statistics_summarize(scores_of(job, model), job->seeds);
    const double margin = statistics_margin(first, other, 1 - false_alarm_rate / (job->model_count - 1));
    const double gain = other.mean - first.mean;
    const bool is_clear = fabs(gain) > margin;
    return memory_format("%s is %s %s: its %s differs by %+.4f, which is %s the noise between seeds (%.4f).",
                         job->models[model],
                         !is_clear  ? "not clearly better or worse than"
                         : gain > 0 ? "better than"
                                    : "worse than",
                         job->models[0], job->metric, gain, is_clear ? "more than" : "within", margin);
}

static void print_results(const Job *job, bool json)
{
    for (int model = 0; model < job->model_count; model++)
        (json ? print_json : print_row)(job, model, statistics_summarize(scores_of(job, model), job->seeds));
    for (int model = 1; model < job->model_count; model++) {
        char *verdict = describe_difference(job, model), *shown = quote_for_terminal(text_of(verdict));
        fprintf(json ? stderr : stdout, "%s%s\n", model == 1 ? "\n" : "", shown);
        free(shown);
        free(verdict);
    }
}

static bool compare(Job *job, bool json, Error *error)
{
    if (!comparison_check(&job->settings, job->models, job->model_count, &job->metric, error))
        return false;
    training_signals.defer_signals(false);
    for (int run = 0; run < job->seeds * job->model_count; run++) {
        const int model = run % job->model_count, seed_index = run / job->model_count;
        if (!run_one(job, model, seed_index, error))
            return false;
        if (isnan(scores_of(job, model)[seed_index])) {
            log_info("stopped in run %d of %d; to go on, run the same command again", run + 1,
                     job->seeds * job->model_count);
            return true;
        }
    }
    print_results(job, json);
    return true;
}

bool command_compare(int argc, char **argv, Error *error)
{
    Job job = {.seeds = DEFAULT_SEEDS};
    bool json = false;
    const Option options[] = {
        OPTION_INT("seeds", &job.seeds, 2, MOST_SEEDS,
                   "Runs per model, with seeds counting up from seed; 3 by default."),
        OPTION_TEXT(
            "metric", "NAME", &job.metric,
            "The score to compare, as `eval` names it. Default: accuracy for classify, pearson for regress, and "
            "f1 for tag and span."),
        {"out",
         "DIR",
         "The folder for all the runs. Default: runs/compare.",
         {.type = VALUE_PATH},
         job.settings.out,
         NULL},
        OPTION_SWITCH("json", &json, "Print an object a model: model, metric, mean, deviation and scores."),
        {0}};
    Arguments arguments = {
        .usage = "compare MODEL... --data TRAIN --eval_data DEV [--seeds N] [--json]",
        .summary =
            "Fine-tunes each model on several seeds, as `finetune` does, and says whether each differs from the\n"
            "first by more than the noise between seeds. The same command again resumes.",
        .examples = "  pretrain compare google-bert/bert-base-uncased runs/continued/best --data train.tsv \\\n"
                    "           --eval_data dev.tsv --seeds 5\n",
        .options = options,
        .config = &job.settings,
        .keys = FINETUNE_KEYS,
        .key_help = finetune_key_help,
        .operand_kind = OPERANDS_FOLDERS,
        .reads_labelled_examples = true};
    if (!arguments_parse(&arguments, argc, argv, error))
        return false;
    if (!arguments.operand_count || !*job.settings.data)
        return arguments_missing(&arguments, arguments.operand_count ? "--data" : "MODEL", error);
    job.models = arguments.operands;
    job.model_count = arguments.operand_count;
    job.scores = memory_allocate((int64_t)job.model_count * job.seeds, sizeof *job.scores);
    const bool ok = compare(&job, json, error);
    free(job.scores);
    return ok;
}
