/* batches.c: `pretrain batches`, which shows the examples that training will see. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/arguments.h"
#include "cli/commands.h"
#include "data/rows/loader.h"
#include "run/session.h"
#include "util/log.h"

enum { UNSCORED = -100 /* as in Hugging Face */, MICRO_BATCH = 16 };

/* One example of a micro-batch. */
typedef struct {
    const Batch *batch;
    int row, column, length;
    int64_t first_token;
} View;

typedef struct {
    int64_t examples, columns, tokens, masks, pairs, random_pairs;
} Totals;

static int32_t id_at(View view, int at)
{
    return view.batch->lookups[LOOKUP_WORD].keys[view.first_token + at];
}

static int32_t type_at(View view, int at)
{
    return view.batch->lookups[LOOKUP_TYPE].keys[view.first_token + at];
}

static int32_t slot_label(View view, int at)
{
    const int32_t slot = view.batch->token_slots[view.first_token + at];
    return slot == BATCH_SPARE ? UNSCORED : view.batch->slot_labels[slot];
}

/* The slot at [CLS] is NSP's. */
static int32_t label_at(View view, int at)
{
    return at == 0 ? UNSCORED : slot_label(view, at);
}

static void print_json_array(const char *name, View view, int32_t (*value_at)(View, int))
{
    printf("\"%s\": [", name);
    for (int at = 0; at < view.length; at++)
        printf(at ? ", %d" : "%d", value_at(view, at));
    printf("], ");
}

static void print_json(View view)
{
    const BatchHeader *header = view.batch->header;
    printf("{\"step\": %u, \"row\": %u, \"column\": %d, ", header->step, header->first_row + (uint32_t)view.row,
           view.column);
    print_json_array("input_ids", view, id_at);
    print_json_array("token_type_ids", view, type_at);
    print_json_array("labels", view, label_at);
    printf("\"next_sentence_label\": %d}\n", slot_label(view, 0));
}

static void print_text(View view, const Vocab *vocab, bool highlight)
{
    const BatchHeader *header = view.batch->header;
    const int32_t next = slot_label(view, 0);
    printf("step %u, row %u, %d tokens%s\n ", header->step, header->first_row + (uint32_t)view.row, view.length,
           next == UNSCORED ? ""
           : next           ? ", random second segment"
                            : ", real second segment");
    for (int at = 0; at < view.length; at++) {
        const int32_t id = id_at(view, at), label = label_at(view, at);
        if (label != UNSCORED)
            printf(" %s{%s => %s}%s", highlight ? "\033[1;33m" : "", vocab_token(vocab, id), vocab_token(vocab, label),
                   highlight ? "\033[0m" : "");
        else if (vocab_continues_word(vocab, id) && at > 1 && label_at(view, at - 1) == UNSCORED)
            fputs(vocab_token_text(vocab, id), stdout);
        else
            printf(" %s", vocab_token(vocab, id));
    }
    printf("\n\n");
}

static void count_example(View view, Totals *totals)
{
    totals->examples++;
    totals->tokens += view.length;
    totals->pairs += slot_label(view, 0) != UNSCORED;
    totals->random_pairs += slot_label(view, 0) == 1;
    for (int at = 0; at < view.length; at++)
        totals->masks += label_at(view, at) != UNSCORED;
}

static void print_batch(const Batch *batch, const Vocab *vocab, bool json, Totals *totals)
{
    const bool highlight = isatty(STDOUT_FILENO) && !getenv("NO_COLOR");
    totals->columns += batch_tokens(batch->shape);
    for (int64_t token = 0; token < batch_tokens(batch->shape);) {
        const Span span = batch->spans[token];
        const View view = {batch, (int)(token / batch->shape.seq_len), span.begin, span.end - span.begin, token};
        token += view.length;
        if (view.length == 1)
            continue; /* padding */
        count_example(view, totals);
        if (json)
            print_json(view);
        else
            print_text(view, vocab, highlight);
    }
}

static void print_totals(Totals totals)
{
    fflush(stdout);
    log_info("%lld examples; rows are %.1f%% full; %lld tokens are scored, shown as {input => label}",
             (long long)totals.examples, 100.0 * (double)totals.tokens / (double)totals.columns,
             (long long)totals.masks);
    if (totals.pairs > 0)
        log_info("%lld examples have an NSP label, %.1f%% of them \"random\"", (long long)totals.pairs,
                 100.0 * (double)totals.random_pairs / (double)totals.pairs);
}

static bool print_steps(const Corpus *corpus, int steps, bool json, Error *error)
{
    Loader *loader = loader_start(corpus->sampler, MICRO_BATCH, 1, steps, error);
    const int64_t count = steps * divide_up(sampler_options(corpus->sampler)->batch_size, MICRO_BATCH);
    Totals totals = {0};
    bool ok = loader != NULL;
    for (int64_t i = 0; ok && i < count && !ferror(stdout); i++) {
        const Batch *batch = loader_next(loader, error);
        ok = batch != NULL;
        if (ok)
            print_batch(batch, dataset_vocab(corpus->dataset), json, &totals);
    }
    loader_stop(loader);
    if (ok && !json)
        print_totals(totals);
    return ok;
}

/* Evaluation takes the vocabulary of the training data, and without eval_data what was held out of it. */
static bool open_evaluation(Session *session, Error *error)
{
    Config *config = &session->config;
    Corpus *training = &session->training;
    const bool needs_data = !*config->eval_data || !(*config->vocab || *config->init);
    if (needs_data ? !corpus_open(training, config, NULL, error)
                   : !(training->given_vocab = corpus_load_vocab(config, error)))
        return false;
    const char *held_out = needs_data ? dataset_holdout_path(training->dataset) : NULL;
    if (!*config->eval_data && held_out)
        snprintf(config->eval_data, sizeof config->eval_data, "%s", held_out);
    if (!*config->eval_data && *config->data)
        return error_set(error, ERROR_INPUT, "--evaluation shows eval_data, and none is given; add --eval_data PATH");
    const Vocab *vocab = needs_data ? dataset_vocab(training->dataset) : training->given_vocab;
    return corpus_open_evaluation(&session->evaluation, config, vocab, SESSION_EVAL_MASK_PROB, NULL, error);
}

static bool open_rows(Session *session, bool evaluation, Error *error)
{
    Config *config = &session->config;
    if (*config->init)
        pretrained_take_training_defaults(config);
    return (!*config->init || pretrained_open(&session->pretrained, config, error)) && config_check(config, error) &&
           (evaluation ? open_evaluation(session, error) : corpus_open(&session->training, config, NULL, error));
}

bool command_batches(int argc, char **argv, Error *error)
{
    bool json = false, evaluation = false;
    int steps = 1;
    const Option flags[] = {
        OPTION_INT("steps", &steps, 1, INT32_MAX, "How many steps to show (default: 1)."),
        OPTION_SWITCH("json", &json,
                      "Print an example a line: step, row, column, input_ids, token_type_ids, "
                      "labels and next_sentence_label, with -100 where there is no label."),
        OPTION_SWITCH("evaluation", &evaluation, "Show eval_data instead, with the masks that evaluation uses."),
        {0}};
    Session session = {0};
    Arguments arguments = {
        .usage = "batches --config C --steps N [--json]",
        .summary = "Shows the examples of the first steps exactly as training with the same keys sees them.",
        .examples = "  pretrain batches --config bert_tiny.cfg --data shards --batch-size 2\n",
        .options = flags,
        .config = &session.config};
    if (!arguments_parse(&arguments, argc, argv, error))
        return false;
    /* After `| head`, the signal waits until the temporary shards are gone. */
    sigset_t broken_pipe;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, NULL);
    const bool ok = open_rows(&session, evaluation, error) &&
                    print_steps(evaluation ? &session.evaluation : &session.training, steps, json, error);
    session_close(&session);
    pthread_sigmask(SIG_UNBLOCK, &broken_pipe, NULL);
    return ok;
}
