/* eval.c: `pretrain eval`: a model's losses and accuracies on held-out data, with fixed masks. */
#include <float.h>
#include <math.h>
#include <stdio.h>

#include "cli/arguments.h"
#include "cli/commands.h"
#include "run/session.h"
#include "util/json_line.h"
#include "util/units.h"

static bool score(Session *session, Losses *losses, Error *error)
{
    const Config *config = session->config;
    plan_for_evaluation(session->plan);
    if (!session_open_device(session, error) || !session_require_heads(session, error))
        return false;
    Vocab *vocab = corpus_load_vocab(session->plan, error);
    const bool opened = vocab && corpus_open_evaluation(&session->evaluation, session->plan, session->objective, vocab,
                                                        config->task.mask_prob, NULL, error);
    if (!opened) {
        vocab_free(vocab);
        return false;
    }
    session->evaluation.given_vocab = vocab;
    return session_create_engine(session, 0, error) && session_start_weights(session, error) &&
           session_evaluate(session, losses, error);
}

/* Without `json`, as a row of a table. */
static void print_value(JsonLine *json, const char *name, double value)
{
    if (json)
        json_line_add(json, name, value, DBL_DECIMAL_DIG);
    else
        printf("%-15s %s\n", name, units_real(value, value == floor(value) ? DBL_DECIMAL_DIG : 5, "none").text);
}

static void print_scores(const Objective *objective, const Losses *losses, JsonLine *json)
{
    for (int group = 0; group < objective->count; group++) {
        const TaskMetric *metrics = objective->tasks[group]->metrics;
        for (int i = 0; i < TASK_MAX_METRICS && metrics[i].name; i++)
            print_value(json, metrics[i].name, metrics[i].compute(losses->groups[group]));
    }
    for (int group = 0; group < objective->count; group++)
        print_value(json, objective->tasks[group]->count_name, (double)losses->groups[group].count);
    if (json)
        json_line_end(json);
}

bool command_eval(int argc, char **argv, Error *error)
{
    Config settings;
    Config *config = &settings;
    bool json = false;
    const Option options[] = {
        OPTION_MODEL(config),
        {"data", "PATH", "Text or a shard folder.", {.type = VALUE_PATH}, config->eval_data, NULL},
        OPTION_SWITCH("json", &json, "Print one JSON object."),
        {0}};
    Arguments arguments = {
        .usage = "eval --model DIR --data PATH [--json]",
        .summary = "Scores a model on all of the data. Masks and sentence pairs are fixed, so the same "
                   "command gives\nthe same numbers. The row length and the tasks default to what the model was "
                   "trained with.",
        .examples = "  pretrain eval --model runs/bert_tiny/latest --data held-out.txt\n",
        .options = options,
        .config = config,
        .keys = "layout field encoding skip_bad_records seq_len " TASK_EVALUATION_KEYS
                " micro_batch device precision cuda_graphs threads"};
    if (!arguments_parse(&arguments, argc, argv, error))
        return false;
    if (!*config->init || !*config->eval_data)
        return arguments_missing(&arguments, *config->init ? "--data" : "--model", error);
    Session session = session_begin(&settings);
    Losses losses;
    const bool ok = score(&session, &losses, error);
    if (ok)
        print_scores(session.objective, &losses, json ? &(JsonLine){.file = stdout} : NULL);
    session_close(&session);
    return ok;
}
