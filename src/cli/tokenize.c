/* tokenize.c: `pretrain tokenize`, which prints the ids of each line of standard input. */
#include <stdio.h>
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/input_flags.h"
#include "data/input/json_record.h"
#include "data/input/reader.h"
#include "formats/source.h"
#include "run/corpus.h"
#include "tokenizer/tokenizer.h"
#include "util/memory.h"

typedef struct {
    bool jsonl, plain;
    const char *field;
    ReadOptions read; /* only its encoding is used */
    const Vocab *vocab;
    Tokenizer *tokenizer;
    char *text; /* [capacity] */
    int64_t capacity;
    Tokens tokens;
    int64_t printed; /* ids of the current line */
} Job;

static bool take_field(Job *job, Text *line, Error *error)
{
    Text value;
    if (!json_record_check(*line, error))
        return false;
    if (!json_record_find(text_trim(*line), text_of(job->field), &value) || !strchr("\"n", value.bytes[0]))
        return error_set(error, ERROR_INPUT, "has no string in a field \"%s\"; --field chooses another", job->field);
    *line = value.bytes[0] == '"' ? json_record_string(value, job->text) : text_of(""); /* null */
    return true;
}

/* A long line comes in parts, so this prints a run of the array's items, without its brackets. */
static void print_ids(Job *job)
{
    for (int64_t i = 0; i < job->tokens.count; i++)
        printf(job->printed++ > 0 ? ", %d" : "%d", job->tokens.ids[i]);
}

static bool print_line(Job *job, const Source *source, Text line, bool begun, Error *error)
{
    if (line.length >= job->capacity) {
        job->capacity = 2 * line.length + 1;
        job->text = memory_resize(job->text, job->capacity, 1);
    }
    if (job->jsonl && source->inside_line)
        return error_set(error, ERROR_INPUT, "the record is longer than the limit of %d MiB; split it",
                         READER_MAX_RECORD_BYTES >> 20);
    if (job->jsonl && text_trim(line).length > 0 && !take_field(job, &line, error))
        return false;
    job->tokens.count = 0;
    tokenizer_encode(job->tokenizer, line, &job->tokens);
    if (!begun) {
        putchar('[');
        job->printed = 0;
    }
    print_ids(job);
    if (!source->inside_line)
        puts("]");
    return true;
}

static bool print_lines(Job *job, Error *error)
{
    Source source;
    if (!source_open(&source, "-", error))
        return false;
    source_decode_from(&source, job->read.encoding);
    source.split = tokenizer_splitter(job->vocab);
    bool ok = true, begun = false;
    for (Text line; ok && !ferror(stdout) && source_line(&source, READER_MAX_RECORD_BYTES, &line);
         begun = source.inside_line)
        ok = print_line(job, &source, line, begun, error) || source_blame(&source, error);
    ok = ok && source_check(&source, error);
    reader_warn_invalid(&job->read, source.name, job->tokens.invalid_bytes + source.invalid_bytes, &(ReadCounts){0});
    source_close(&source);
    return ok;
}

bool command_tokenize(int argc, char **argv, Error *error)
{
    Job job = {0};
    const Option flags[] = {OPTION_SWITCH("jsonl", &job.jsonl, "Read JSON Lines, and tokenize each line's `text`."),
                            OPTION_TEXT("field", "NAME", &job.field, "The same, with another field."),
                            input_flag_encoding(&job.read.encoding),
                            OPTION_SWITCH("plain", &job.plain,
                                          "Take a literal special token as plain text, as `prepare` does. Without it, "
                                          "such a token gets its own id, as in Hugging Face."),
                            {0}};
    Config config;
    Arguments arguments = {
        .usage = "tokenize --vocab V [--jsonl]",
        .summary = "Prints a JSON array of ids for each line of standard input, with no special tokens added.",
        .examples = "  echo 'Hello, world.' | pretrain tokenize --vocab vocab.txt\n"
                    "  pretrain tokenize --vocab my-model/ --jsonl <records.jsonl\n",
        .options = flags,
        .config = &config,
        .keys = "vocab lower_case"};
    if (!arguments_parse(&arguments, argc, argv, error))
        return false;
    if (!*config.vocab)
        return arguments_missing(&arguments, "--vocab", error);
    if (!input_flags_check(&job.read, error))
        return false;
    job.jsonl |= job.field != NULL;
    job.field = job.field ? job.field : "text";
    Vocab *vocab = vocab_load(config.vocab, corpus_casing(&config), error);
    if (!vocab)
        return false;
    job.vocab = vocab;
    if (vocab_check_reads_text(vocab, error))
        job.tokenizer = tokenizer_create(vocab, job.plain ? SPECIALS_AS_TEXT : SPECIALS_AS_TOKENS);
    const bool ok = job.tokenizer && print_lines(&job, error);
    tokenizer_destroy(job.tokenizer);
    vocab_free(vocab);
    free(job.text);
    tokens_free(&job.tokens);
    return ok;
}
