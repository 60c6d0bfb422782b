/* eval.c: `pretrain eval`: a model's losses and accuracies on held-out data, with fixed masks. */
#include <math.h>
#include <stdio.h>

#include "cli/arguments.h"
#include "cli/commands.h"
#include "run/report/metrics.h"
#include "run/session.h"
#include "util/units.h"

static bool score(Session *session, Losses *losses, Error *error)
{
    Config *config = &session->config;
    config->batch_size = (int)max_i64(config->batch_size, config->micro_batch);
    if (!session_open_device(session, error) || !session_require_mlm_head(session, error))
        return false;
    if (config->nsp && !session->pretrained.has_nsp_head)
        return error_set(error, ERROR_INPUT, "%s: has no NSP head to score; leave --nsp out", config->init);
    Vocab *vocab = corpus_load_vocab(config, error);
    const bool opened =
        vocab && corpus_open_evaluation(&session->evaluation, config, vocab, config->mask_prob, NULL, error);
    if (!opened) {
        vocab_free(vocab);
        return false;
    }
    session->evaluation.given_vocab = vocab;
    config->model.vocab_size = vocab_size(vocab);
    return session_create_engine(session, 0, error) && session_start_weights(session, error) &&
           session_evaluate(session, losses, error);
}

static void print_scores(const Losses *losses, bool json)
{
    const Scores scores = metrics_scores(losses);
    const struct {
        const char *name;
        double value;
    } rows[] = {{"mlm_loss", scores.mlm_loss},
                {"mlm_accuracy", scores.mlm_accuracy},
                {"nsp_loss", scores.nsp_loss},
                {"nsp_accuracy", scores.nsp_accuracy},
                {"masked_tokens", (double)losses->mlm.count},
                {"sentence_pairs", (double)losses->nsp.count}};
    for (int i = 0; i < COUNT_OF(rows); i++) {
        const bool is_count = rows[i].value == floor(rows[i].value);
        const UnitText value =
            units_real(rows[i].value, json || is_count ? DBL_DECIMAL_DIG : 5, json ? "null" : "none");
        if (json)
            printf("%s\"%s\": %s%s", i ? ", " : "{", rows[i].name, value.text, i + 1 < COUNT_OF(rows) ? "" : "}\n");
        else
            printf("%-15s %s\n", rows[i].name, value.text);
    }
}

bool command_eval(int argc, char **argv, Error *error)
{
    Session session = {0};
    Config *config = &session.config;
    bool json = false;
    const Option options[] = {
        OPTION_MODEL(config),
        {"data", "PATH", "Text or a shard folder.", {.type = VALUE_PATH}, config->eval_data, NULL},
        OPTION_SWITCH("json", &json, "Print one JSON object."),
        {0}};
    Arguments arguments = {.usage = "eval --model DIR --data PATH [--json]",
                           .summary =
                               "Scores a model on all of the data. Masks and sentence pairs are fixed, so the same "
                               "command gives\nthe same numbers. seq_len and nsp default to what the model was "
                               "trained with.",
                           .examples = "  pretrain eval --model runs/bert_tiny/latest --data held-out.txt\n",
                           .options = options,
                           .config = config,
                           .keys = "seq_len mask_prob nsp micro_batch device precision cuda_graphs threads"};
    if (!arguments_parse(&arguments, argc, argv, error))
        return false;
    if (!*config->init || !*config->eval_data)
        return arguments_missing(&arguments, *config->init ? "--data" : "--model", error);
    Losses losses;
    const bool ok = score(&session, &losses, error);
    if (ok)
        print_scores(&losses, json);
    session_close(&session);
    return ok;
}
