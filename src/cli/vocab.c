/* vocab.c: `pretrain vocab`, which trains a vocabulary. */
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/input_flags.h"
#include "cli/output_file.h"
#include "data/input/shard_folder.h"
#include "data/store/prepare_folder.h"
#include "data/store/train_vocab.h"
#include "run/corpus.h"
#include "tokenizer/vocab_trainer.h"
#include "util/file.h"
#include "util/log.h"
#include "util/memory.h"
#include "util/quote.h"

/* Weights and shards are useless without the vocabulary beside them. */
static bool check_is_no_ones_vocab(const char *out, Error *error)
{
    char *path = realpath(out, NULL);
    if (!path)
        path = memory_format("%s", out);
    const bool is_loaded = vocab_owns_file(file_name(path));
    const char *folder = dirname(path);
    const char *owner = prepare_folder_holds_model(folder) ? "model" : is_shard_folder(folder) ? "shards" : NULL;
    free(path);
    return !is_loaded || !owner ||
           error_set(error, ERROR_INPUT,
                     "%s: belongs to the %s in its folder, which no other vocabulary fits; give --out a file elsewhere",
                     out, owner);
}

/* Called before training, which may take a long time. */
static bool check_out(const char *out, VocabKind kind, const Inputs *inputs, Error *error)
{
    const char *example = kind == VOCAB_BPE ? "tokenizer.json" : "vocab.txt";
    const char *name = file_name(out);
    if (kind == VOCAB_BPE && vocab_owns_file(name) && strcmp(name, example) != 0)
        return error_set(error, ERROR_INPUT, "%s: is the name of another kind of file; for bpe, name it %s", out,
                         example);
    if (kind != VOCAB_BPE && strcmp(name, "tokenizer.json") == 0)
        log_warning("%s: will hold a WordPiece entry a line, not JSON; add --tokenizer bpe, or name it %s", out,
                    example);
    return check_is_no_ones_vocab(out, error) &&
           output_file_check(out, inputs, (OutputKind){"vocab", example, "one of the inputs", vocab_is_trained_file},
                             error);
}

static bool save(const Vocab *vocab, const char *out, Error *error)
{
    char *shown = quote_for_terminal(text_of(out));
    const bool ok = file_make_parent(out, error) && vocab_save_file(vocab, out, error);
    if (ok)
        printf("%s: %d entries, %s\n", shown, vocab_size(vocab), vocab_lower_case(vocab) ? "uncased" : "cased");
    free(shown);
    return ok;
}

bool command_vocab(int argc, char **argv, Error *error)
{
    const char *out = NULL;
    int size = VOCAB_TRAINER_DEFAULT_SIZE;
    ReadOptions read = {.pipe_command = "pretrain vocab - --out VOCAB"};
    const Option flags[] = {
        OPTION_TEXT("out", "FILE", &out,
                    "Where to write the vocabulary: an entry a line, or for bpe a tokenizer.json."),
        OPTION_INT("size", &size, VOCAB_TRAINER_MIN_SIZE, VOCAB_MAX_SIZE, "The number of entries (default: 30522)."),
        input_flag_layout(&read),
        input_flag_field(&read),
        input_flag_encoding(&read.encoding),
        input_flag_skip_bad_records(&read),
        {0}};
    Config config;
    Arguments arguments = {.usage = "vocab INPUT... --size N --out vocab.txt",
                           .summary = "Trains a vocabulary, the same one on every run. WordPiece is uncased unless "
                                      "--lower-case is false.\nByte-level BPE is cased unless it is true.",
                           .examples =
                               "  pretrain vocab corpus/ --size 32000 --out vocab.txt\n"
                               "  pretrain vocab german.txt.gz --size 30000 --lower-case false --out vocab.txt\n"
                               "  pretrain vocab code/ --tokenizer bpe --size 50000 --out tokenizer.json\n",
                           .options = flags,
                           .config = &config,
                           .keys = "tokenizer lower_case",
                           .operand_kind = OPERANDS_FILES};
    if (!arguments_parse(&arguments, argc, argv, error))
        return false;
    if (!out || !*out)
        return arguments_missing(&arguments, "--out", error);
    Inputs inputs;
    if (!input_flags_check(&read, error) || !input_flags_find(&arguments, &inputs, error))
        return false;
    const VocabKind kind = corpus_vocab_kind(&config);
    Vocab *vocab = check_out(out, kind, &inputs, error)
                       ? train_vocab(&inputs, &read, kind, size, corpus_casing(&config), error)
                       : NULL;
    const bool ok = vocab && save(vocab, out, error);
    if (ok && vocab_size(vocab) < size)
        log_warning("%s: every word already has an entry, so there are fewer than %d; use more text to reach that size",
                    inputs.name, size);
    vocab_free(vocab);
    inputs_free(&inputs);
    return ok;
}
