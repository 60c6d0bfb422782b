/* fill.c: `pretrain fill`: the likeliest tokens for each mask of some prompts. */
#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "cli/arguments.h"
#include "cli/commands.h"
#include "formats/source.h"
#include "run/predictor.h"
#include "util/log.h"
#include "util/memory.h"
#include "util/quote.h"

enum { MOST_CHOICES = 1000, LONGEST_PROMPT_BYTES = 1 << 20, TOKEN_COLUMNS = 18, BAR_COLUMNS = 30 };

typedef struct {
    int32_t id;
    double probability;
} Choice;

typedef struct {
    Config settings;
    Predictor predictor;
    bool json;
    int top;
    float *logits;
    char **prompts; /* those that await a pass */
    int64_t printed;
} Job;

/* The top-k tokens, likeliest first. Ties go to the lowest id. */
static bool choose(Job *job, int64_t slot, Choice *choices, Error *error)
{
    const int32_t classes = vocab_size(job->predictor.vocab);
    if (!engine_read_logits(job->predictor.session.engine, slot, 1, job->logits, error))
        return false;
    int count = 0;
    for (int32_t id = 0; id < classes; id++) {
        int at = count < job->top ? count++ : job->top;
        for (; at && job->logits[id] > job->logits[choices[at - 1].id]; at--)
            choices[at] = choices[at - 1];
        choices[at].id = id;
    }
    const double most = job->logits[choices[0].id];
    double sum = 0;
    for (int32_t id = 0; id < classes; id++)
        sum += exp(job->logits[id] - most);
    for (int i = 0; i < job->top; i++)
        choices[i].probability = exp(job->logits[choices[i].id] - most) / sum;
    return isfinite(sum) || error_set(error, ERROR_SYSTEM, "the model's output is not finite; try --precision fp32");
}

static int columns_of(const char *text)
{
    int columns = 0;
    int32_t character = 0;
    for (ssize_t size; *text && (size = utf8proc_iterate((const uint8_t *)text, -1, &character)) > 0; text += size)
        columns += utf8proc_charwidth(character);
    return columns;
}

static void print_table(const Job *job, const Choice *choices, int mask, int masks)
{
    if (masks > 1)
        printf("  mask %d\n", mask + 1);
    for (int i = 0; i < job->top; i++) {
        char *token = vocab_show_token(job->predictor.vocab, choices[i].id);
        const int bar = (int)lround(BAR_COLUMNS * choices[i].probability);
        printf("    %s%*s %5.1f%%%s%.*s\n", token, (int)max_i64(TOKEN_COLUMNS - columns_of(token), 0), "",
               100 * choices[i].probability, bar ? "  " : "", bar, "##############################");
        free(token);
    }
}

static json_t *choices_to_json(const Job *job, const Choice *choices)
{
    json_t *list = json_array();
    for (int i = 0; i < job->top; i++) {
        char *token = vocab_show_token(job->predictor.vocab, choices[i].id);
        json_array_append_new(list, json_pack("{s:s, s:i, s:f}", "token", token, "id", choices[i].id, "probability",
                                              choices[i].probability));
        free(token);
    }
    return list;
}

static int count_masks(const Predictor *predictor, const int32_t *ids, int64_t length)
{
    int masks = 0;
    for (int64_t i = 0; i < length; i++)
        masks += ids[i] == vocab_special_ids(predictor->vocab).mask;
    return masks;
}

static bool answer_prompt(Job *job, const char *prompt, int first_slot, int masks, Error *error)
{
    Choice choices[MOST_CHOICES + 1] = {{0}};
    json_t *answers = json_array();
    char *shown = quote_for_terminal(text_of(prompt));
    if (!job->json)
        printf("%s%s\n", job->printed ? "\n" : "", shown);
    free(shown);
    bool ok = true;
    for (int mask = 0; ok && mask < masks; mask++) {
        ok = choose(job, first_slot + mask, choices, error);
        if (ok && job->json)
            json_array_append_new(answers, choices_to_json(job, choices));
        else if (ok)
            print_table(job, choices, mask, masks);
    }
    if (ok && job->json) {
        json_dumpf(answers, stdout, JSON_REAL_PRECISION(9));
        putchar('\n');
    }
    json_decref(answers);
    return ok;
}

static bool answer_waiting(Job *job, Error *error)
{
    Predictor *predictor = &job->predictor;
    if (predictor->count)
        predictor_run(predictor);
    const int32_t *ids = predictor->waiting_ids;
    bool ok = true;
    for (int text = 0, slot = 0; text < predictor->count; ids += predictor->lengths[text++]) {
        const int masks = count_masks(predictor, ids, predictor->lengths[text]);
        ok = ok && answer_prompt(job, job->prompts[text], slot, masks, error);
        slot += masks;
        job->printed++;
        free(job->prompts[text]);
    }
    predictor_clear(predictor);
    fflush(stdout);
    return ok;
}

/* Leaves its ids in the predictor. */
static bool read_prompt(Predictor *predictor, Text prompt, Error *error)
{
    int64_t length;
    char *respelt = vocab_respell_masks(predictor->vocab, prompt, &length);
    predictor_begin_text(predictor);
    predictor_read(predictor, (Text){respelt, length}, false);
    free(respelt);
    if (predictor_end_text(predictor))
        return error_set(error, ERROR_INPUT, "the prompt \"%.*s...\" is longer than seq_len = %d tokens; shorten it",
                         (int)min_i64(prompt.length, 40), prompt.bytes, predictor->session.config->seq_len);
    const SpecialNames special = vocab_special_names(predictor->vocab);
    return count_masks(predictor, predictor->ids, predictor->id_count) > 0 ||
           error_set(error, ERROR_INPUT, "\"%.*s\" has no %s; write %s%s where a word should be predicted",
                     (int)min_i64(prompt.length, 80), prompt.bytes, special.mask, special.mask,
                     strchr(special.mask, 'M') ? ", in capitals," : "");
}

static bool take_prompt(Job *job, Text prompt, Error *error)
{
    Predictor *predictor = &job->predictor;
    if (!read_prompt(predictor, prompt, error))
        return false;
    if (!predictor_add(predictor) && !(answer_waiting(job, error) && predictor_add(predictor)))
        return false;
    job->prompts[predictor->count - 1] = memory_format("%.*s", (int)prompt.length, prompt.bytes);
    return true;
}

/* Someone who is typing gets each answer at once. */
static bool take_lines(Job *job, Error *error)
{
    Source source;
    if (!source_open(&source, "-", error))
        return false;
    if (source.terminal)
        fprintf(stderr, "Type a sentence with %s in it. Ctrl-D exits.\n",
                vocab_special_names(job->predictor.vocab).mask);
    source_decode_text(&source);
    source.split = tokenizer_splitter(job->predictor.vocab);
    bool ok = true;
    for (Text line; ok && !ferror(stdout) && source_line(&source, LONGEST_PROMPT_BYTES, &line);) {
        if (text_trim(line).length == 0)
            continue;
        ok = take_prompt(job, text_trim(line), error) || source_blame(&source, error);
        if (source.terminal && !ok)
            log_info("%s", error->message);
        ok = source.terminal ? answer_waiting(job, error) : ok;
    }
    ok = ok && source_check(&source, error) &&
         (job->printed || job->predictor.count || source.terminal ||
          error_set(error, ERROR_INPUT, "no prompt was given; put one in quotes, or one per line on standard input"));
    source_close(&source);
    return ok;
}

static bool fill(Job *job, char **prompts, int count, Error *error)
{
    if (!predictor_open(&job->predictor, &job->settings, PREDICT_MASKS, error))
        return false;
    job->top = (int)min_i64(job->top, vocab_size(job->predictor.vocab));
    job->logits = memory_allocate(vocab_size(job->predictor.vocab), sizeof *job->logits);
    job->prompts = memory_allocate(batch_tokens(job->predictor.session.options.capacity), sizeof(char *));
    bool ok = count || take_lines(job, error);
    for (int i = 0; ok && i < count; i++)
        ok = take_prompt(job, text_of(prompts[i]), error);
    /* The prompts before a bad one still get their answers. */
    Error later;
    return answer_waiting(job, ok ? error : &later) && ok;
}

bool command_fill(int argc, char **argv, Error *error)
{
    Job job = {.top = 5};
    Config *config = &job.settings;
    const Option options[] = {
        OPTION_MODEL(config),
        OPTION_INT("top-k", &job.top, 1, MOST_CHOICES, "How many tokens to show per mask; 5 by default."),
        OPTION_SWITCH("json", &job.json,
                      "Print one line per prompt: an array of {token, id, probability} for each mask, in an array."),
        {0}};
    Arguments arguments = {
        .usage = "fill --model DIR [PROMPT]... [--json]",
        .summary =
            "Shows the likeliest tokens for each [MASK], which may also be spelt as the model's own mask token.\n"
            "Without a prompt, reads one per line from standard input.",
        .examples = "  pretrain fill --model runs/bert_base/latest \"The river flows into the [MASK].\"\n"
                    "  pretrain fill --model google-bert/bert-base-uncased --json <prompts.txt\n",
        .options = options,
        .config = config,
        .keys = "seq_len device precision threads",
        .operand_kind = OPERANDS_TEXT};
    if (!arguments_parse(&arguments, argc, argv, error))
        return false;
    if (!*config->init)
        return arguments_missing(&arguments, "--model", error);
    const bool ok = fill(&job, arguments.operands, arguments.operand_count, error);
    predictor_close(&job.predictor);
    free(job.prompts);
    free(job.logits);
    return ok;
}
