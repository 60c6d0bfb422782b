/* predict.c: `pretrain predict`: a fine-tuned model's answer for each record of a file, in order. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/arguments.h"
#include "cli/commands.h"
#include "run/evaluation.h"
#include "run/finetuning.h"
#include "util/quote.h"

/* Tabs and line breaks become spaces, so that an answer stays in its cell. */
static void print_cell(const json_t *value, char end)
{
    if (json_is_real(value)) {
        printf("%.4f%c", json_real_value(value), end);
        return;
    }
    char *shown = quote_for_terminal((Text){json_string_value(value), (int64_t)json_string_length(value)});
    for (const char *at = shown; *at; at++)
        putchar(is_ascii_space(*at) ? ' ' : *at);
    putchar(end);
    free(shown);
}

/* A line of its members or, for words and tags, CoNLL's columns. */
static void print_plainly(json_t *answer)
{
    const json_t *words = json_object_get(answer, "words"), *tags = json_object_get(answer, "tags");
    for (size_t i = 0; i < json_array_size(words); i++) {
        print_cell(json_array_get(words, i), '\t');
        print_cell(json_array_get(tags, i), '\n');
    }
    if (words)
        putchar('\n');
    for (void *at = json_object_iter(answer); !words && at; at = json_object_iter_next(answer, at))
        print_cell(json_object_iter_value(at), json_object_iter_next(answer, at) ? '\t' : '\n');
}

static void print_answers(const Session *session, const float *outputs, bool json)
{
    const TaskData *data = session->evaluation.labelled;
    for (int64_t i = 0; i < data->count && !ferror(stdout); i++) {
        json_t *answer = objective_labelled(session->objective)->answer(data, &data->records[i], outputs);
        if (json) {
            json_dumpf(answer, stdout, JSON_REAL_PRECISION(9));
            putchar('\n');
        } else {
            print_plainly(answer);
        }
        json_decref(answer);
    }
}

static bool predict(Session *session, const char *path, bool abstains, bool json, Error *error)
{
    if (!finetuning_take_model_task(session, error))
        return false;
    if (!objective_labelled(session->objective))
        return session_open_model(session, error) &&
               error_set(error, ERROR_INPUT,
                         "%s: has no task's head, so it has no answers to give; train one with `pretrain finetune "
                         "--init %s --data FILE`",
                         session->config->init, quote_for_shell(session->config->init).text);
    session->schema.abstains |= abstains;
    if (!finetuning_read_inputs(session, path, false, error) || !finetuning_open_for_inference(session, error))
        return false;
    float *outputs = evaluation_collect_outputs(session, &(Losses){0}, error);
    const bool ok =
        outputs && (evaluation_is_finite(session, outputs) ||
                    error_set(error, ERROR_SYSTEM, "the model's output is not finite; try --precision fp32"));
    if (ok)
        print_answers(session, outputs, json);
    free(outputs);
    return ok;
}

bool command_predict(int argc, char **argv, Error *error)
{
    Config settings;
    bool json = false, abstains = false;
    const Option options[] = {
        OPTION_MODEL(&settings),
        OPTION_SWITCH("json", &json,
                      "Print an object a line: label and probability; score; words and tags; or answer."),
        OPTION_SWITCH("abstain", &abstains,
                      "For span: give an empty answer where the model finds none. It is the default for a model that "
                      "finetune trained on unanswerable questions."),
        {0}};
    Arguments arguments = {
        .usage = "predict --model DIR FILE [--json]",
        .summary = "Prints a fine-tuned model's answer for each record of FILE, or of standard input, in order. The\n"
                   "file has a text a line, or any format that `finetune` reads, with or without labels. seq_len\n"
                   "defaults to what finetune trained the model with, or else to 512, or 384 for span.",
        .examples = "  pretrain predict --model runs/finetuned/best reviews.csv --field body\n"
                    "  echo 'A fine film.' | pretrain predict --model runs/finetuned/best --json\n",
        .options = options,
        .config = &settings,
        .keys = "layout field encoding seq_len doc_stride micro_batch device precision cuda_graphs threads",
        .operand_kind = OPERANDS_FILES,
        .reads_labelled_examples = true};
    if (!arguments_parse(&arguments, argc, argv, error))
        return false;
    if (!*settings.init || (!arguments.operand_count && isatty(STDIN_FILENO)))
        return arguments_missing(&arguments, *settings.init ? "FILE" : "--model", error);
    if (arguments.operand_count > 1)
        return error_set(error, ERROR_INPUT, "predict takes one FILE; for several, join their paths with commas");
    Session session = session_begin(&settings);
    const bool ok = predict(&session, arguments.operand_count ? arguments.operands[0] : "-", abstains, json, error);
    session_close(&session);
    return ok;
}
