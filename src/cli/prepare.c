/* prepare.c: `pretrain prepare`, which turns text or token ids into shards. */
#include "data/store/prepare.h"

#include <stdio.h>
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/input_flags.h"
#include "data/store/manifest.h"
#include "formats/hub_cache.h"
#include "run/corpus.h"
#include "tokenizer/vocab_trainer.h"
#include "util/file.h"
#include "util/quote.h"

static bool names_model(const char *vocab)
{
    Error ignored;
    char *folder = *vocab ? hub_cache_resolve(vocab, &ignored) : NULL;
    const bool is_model = folder && folder_holds(folder, "config.json");
    free(folder);
    return is_model;
}

static void print_report(const PrepareOptions *options, const char *vocab, const PrepareReport *report)
{
    char *text = prepare_describe(report);
    fputs(text, stdout);
    free(text);
    char *out = quote_for_terminal(text_of(options->out));
    if (report->corpus.held_documents > 0)
        printf("held out in %s/" MANIFEST_HOLDOUT_FOLDER ", on which training evaluates\n", out);
    free(out);
    if (names_model(vocab))
        printf("train with  pretrain --init %s", quote_for_shell(vocab).text);
    else
        printf("train with  pretrain --config bert_base.cfg");
    printf(" --data %s\n", quote_for_shell(options->out).text);
    fflush(stdout);
    prepare_warn(report);
}

static bool prepare(const Arguments *arguments, PrepareOptions options, Error *error)
{
    const Config *config = arguments->config;
    options.casing = corpus_casing(config);
    options.vocab_kind = corpus_vocab_kind(config);
    options.threads = config->threads;
    for (int i = 0; i < arguments->operand_count; i++)
        if (file_is_same(arguments->operands[i], options.out))
            return error_set(error, ERROR_INPUT, "--out %s: is also an input; give --out a new folder", options.out);
    Inputs inputs;
    if (!input_flags_find(arguments, &inputs, error))
        return false;
    Vocab *vocab = *config->vocab ? vocab_load(config->vocab, options.casing, error) : NULL;
    options.vocab = vocab;
    PrepareReport report;
    const bool ok = (vocab || !*config->vocab) && prepare_corpus(&inputs, &options, &report, error);
    if (ok)
        print_report(&options, config->vocab, &report);
    vocab_free(vocab);
    inputs_free(&inputs);
    return ok;
}

bool command_prepare(int argc, char **argv, Error *error)
{
    PrepareOptions options = {.read.separator = -1};
    const Option flags[] = {
        OPTION_TEXT("out", "DIR", &options.out, "The folder for the shards."),
        input_flag_layout(&options.read),
        input_flag_field(&options.read),
        input_flag_encoding(&options.read.encoding),
        OPTION_INT("separator", &options.read.separator, 0, INT32_MAX,
                   "The id that ends a document in tokenized data (default in a flat file: the separator token's)."),
        input_flag_skip_bad_records(&options.read),
        OPTION_REAL("holdout", &options.holdout, 0, 0.5,
                    "The share of documents to set aside for evaluation, such as 0.01."),
        OPTION_INT("vocab-size", &options.vocab_size, VOCAB_TRAINER_MIN_SIZE, VOCAB_MAX_SIZE,
                   "The size of the vocabulary that is trained without --vocab (default: up to 30522)."),
        OPTION_SWITCH("overwrite", &options.overwrite,
                      "Replace another corpus in --out, once the new one is complete."),
        {0}};
    Config config;
    Arguments arguments = {
        .usage = "prepare INPUT... --vocab V --out DIR",
        .summary = "Turns text or token ids into shards. An INPUT is a file, a folder, an archive, or - for standard "
                   "input.\nFormat and compression are detected.",
        .examples = "  pretrain prepare books/ --vocab vocab.txt --out shards\n"
                    "  pretrain prepare web.jsonl.zst --field content --vocab my-model/ --holdout 0.01 --out shards\n"
                    "  pretrain prepare 'wiki/train-*.parquet' --vocab vocab.txt --out shards\n"
                    "  pretrain prepare notes.csv --field body --vocab-size 16000 --out shards\n",
        .options = flags,
        .config = &config,
        .keys = "vocab tokenizer lower_case threads",
        .operand_kind = OPERANDS_FILES};
    if (!arguments_parse(&arguments, argc, argv, error))
        return false;
    if (!options.out || !*options.out)
        return arguments_missing(&arguments, "--out", error);
    if (options.vocab_size && *config.vocab)
        return error_set(error, ERROR_INPUT,
                         "--vocab-size is for training a vocabulary, and --vocab gives one; leave one of them out");
    if (config.tokenizer != TOKENIZER_WORDPIECE && *config.vocab)
        return error_set(error, ERROR_INPUT,
                         "--tokenizer is for training a vocabulary, and --vocab gives one; leave one of them out");
    if (!input_flags_check(&options.read, error))
        return false;
    options.read.has_separator = options.read.separator >= 0;
    return prepare(&arguments, options, error);
}
