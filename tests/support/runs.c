/* runs.c: generated text, a config to train on it, and readers of a run's folder. */
#include "tests/support/runs.h"

#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "util/random.h"

enum { WORDS = 100, COMMAND_BYTES = 2048 };

static void write_word(FILE *file, uint32_t word, char after)
{
    fprintf(file, "%c%c%c", 'a' + word / 10, 'a' + word % 10, after);
}

void runs_write_text(const char *path, int documents, uint64_t seed)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    RandomStream random = random_stream(seed, RANDOM_SYNTHETIC_ROWS, 0, 0);
    for (int document = 0; document < documents; document++) {
        uint32_t word = random_u32(&random) % WORDS;
        for (int line = 0; line < 8; line++) {
            for (uint32_t left = 5 + random_u32(&random) % 8; left; left--) {
                word = random_u32(&random) % 8 ? (word * 7 + 3) % 20 : random_u32(&random) % WORDS;
                write_word(file, word, left > 1 ? ' ' : '\n');
            }
        }
        fputc('\n', file);
    }
    fclose(file);
}

int runs_enter_folder(void **state)
{
    FILE *vocab = fixture_enter_folder(state) == 0 ? fopen("vocab.txt", "w") : NULL;
    if (!vocab)
        return -1;
    fputs("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n", vocab);
    for (uint32_t word = 0; word < WORDS; word++)
        write_word(vocab, word, '\n');
    fclose(vocab);
    runs_write_text("train.txt", 16, 1);
    runs_write_text("valid.txt", 6, 2);
    fixture_write("run.cfg", "hidden_size = 32\nnum_hidden_layers = 2\nnum_attention_heads = 2\n"
                             "intermediate_size = 64\nmax_position_embeddings = 64\n"
                             "data = train.txt\nvocab = vocab.txt\nseq_len = 32\nbatch_size = 6\n"
                             "learning_rate = 0.003\nwarmup_steps = 2\nsteps = 12\n"
                             "device = cpu\nprecision = fp32\nthreads = 1\nlog_every = 1\nout = run\n");
    return 0;
}

__attribute__((format(printf, 2, 0))) static const char *run(int status, const char *format, va_list arguments)
{
    char flags[COMMAND_BYTES];
    vsnprintf(flags, sizeof flags, format, arguments);
    const Outcome outcome = fixture_run("pretrain --config run.cfg %s", flags);
    if (outcome.status != status)
        fail_msg("`%s` ended with %d, not %d:\n%s", flags, outcome.status, status, outcome.err);
    return outcome.err;
}

const char *runs_train(const char *flags_format, ...)
{
    va_list arguments;
    va_start(arguments, flags_format);
    const char *messages = run(0, flags_format, arguments);
    va_end(arguments);
    return messages;
}

const char *runs_fail(int status, const char *flags_format, ...)
{
    va_list arguments;
    va_start(arguments, flags_format);
    const char *messages = run(status, flags_format, arguments);
    va_end(arguments);
    return messages;
}

double runs_number(const char *text, const char *key)
{
    json_t *json = json_loads(text, JSON_DISABLE_EOF_CHECK, NULL);
    const json_t *member = json_object_get(json, key);
    if (!json_is_number(member) && !json_is_null(member))
        fail_msg("no number \"%s\" in: %.1000s", key, text);
    const double number = json_is_null(member) ? NAN : json_number_value(member);
    json_decref(json);
    return number;
}

static const char *read_within(const char *out, const char *name)
{
    char path[COMMAND_BYTES];
    snprintf(path, sizeof path, "%s/%s", out, name);
    return fixture_read(path);
}

double runs_metric(const char *out, int step, const char *key)
{
    for (const char *line = read_within(out, "metrics.jsonl"); *line; line += strcspn(line, "\n") + 1)
        if (runs_number(line, "step") == step)
            return runs_number(line, key);
    fail_msg("%s has no metrics for step %d", out, step);
    return NAN;
}

int runs_latest_step(const char *out)
{
    return (int)runs_number(read_within(out, "latest/state.json"), "step");
}

void runs_assert_same(const char *out, const char *other_out)
{
    const Outcome outcome = fixture_run("a=%s b=%s; cmp $a/latest/model.safetensors $b/latest/model.safetensors && "
                                        "cmp $a/latest/optimizer.safetensors $b/latest/optimizer.safetensors && "
                                        "sed 's/\"tokens_per_s.*//' $a/metrics.jsonl >.a && test -s .a && "
                                        "sed 's/\"tokens_per_s.*//' $b/metrics.jsonl | diff .a -",
                                        out, other_out);
    if (outcome.status != 0)
        fail_msg("%s and %s differ:\n%.3000s%s", out, other_out, outcome.out, outcome.err);
}
