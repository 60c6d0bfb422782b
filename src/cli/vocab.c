/* vocab.c: `pretrain vocab`, which trains a vocabulary. */
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/input_flags.h"
#include "data/store/train_vocab.h"
#include "run/corpus.h"
#include "tokenizer/vocab_trainer.h"
#include "util/file.h"
#include "util/log.h"
#include "util/memory.h"

/* Called before training, which may take a long time. */
static bool check_out(const char *out, const Inputs *inputs, Error *error)
{
    if (file_is_folder(out))
        return error_set(error, ERROR_INPUT, "%s: is a folder; give --out a file, such as %s/vocab.txt", out, out);
    char *target = realpath(out, NULL);
    bool ok = true;
    for (int i = 0; ok && target && i < inputs->files.count; i++) {
        char *input = realpath(inputs->files.paths[i], NULL);
        ok = !input || strcmp(input, target) != 0 ||
             error_set(error, ERROR_INPUT, "%s: is one of the inputs; give --out a path outside them", out);
        free(input);
    }
    char *copy = memory_format("%s", out);
    ok = ok && file_make_folder(dirname(copy), error);
    free(copy);
    free(target);
    return ok;
}

bool command_vocab(int argc, char **argv, Error *error)
{
    const char *out = NULL;
    int size = VOCAB_TRAINER_DEFAULT_SIZE;
    ReadOptions read = {0};
    const Option flags[] = {
        OPTION_TEXT("out", "FILE", &out, "Where to write the vocabulary, an entry a line."),
        OPTION_INT("size", &size, VOCAB_TRAINER_MIN_SIZE, VOCAB_MAX_SIZE, "The number of entries (default: 30522)."),
        input_flag_layout(&read),
        input_flag_field(&read),
        input_flag_skip_bad_records(&read),
        {0}};
    Config config;
    Arguments arguments = {
        .usage = "vocab INPUT... --size N --out vocab.txt",
        .summary =
            "Trains a WordPiece vocabulary, the same one on every run. It is uncased unless --lower-case is false.",
        .examples = "  pretrain vocab corpus/ --size 32000 --out vocab.txt\n"
                    "  pretrain vocab german.txt.gz --size 30000 --lower-case false --out vocab.txt\n",
        .options = flags,
        .config = &config,
        .keys = "lower_case",
        .takes_operands = true};
    if (!arguments_parse(&arguments, argc, argv, error))
        return false;
    if (!out || !*out)
        return arguments_missing(&arguments, "--out", error);
    Inputs inputs;
    if (!input_flags_find(&arguments, &inputs, error))
        return false;
    Vocab *vocab =
        check_out(out, &inputs, error) ? train_vocab(&inputs, &read, size, corpus_casing(&config), error) : NULL;
    const bool ok = vocab && vocab_save_file(vocab, out, error);
    if (ok && vocab_size(vocab) < size)
        log_warning("%s: every word already has an entry, so there are fewer than %d; use more text to reach that size",
                    inputs.name, size);
    if (ok)
        printf("%s: %d entries, %s\n", out, vocab_size(vocab), vocab_lower_case(vocab) ? "uncased" : "cased");
    vocab_free(vocab);
    inputs_free(&inputs);
    return ok;
}
