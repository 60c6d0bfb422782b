/* corpora.c: small vocabularies and corpora for the tests of the data path. */
#include "tests/data/corpora.h"

#include <stdio.h>
#include <stdlib.h>

#include "util/file.h"
#include "util/memory.h"
#include "util/random.h"

void corpora_assert_ok(bool ok, const Error *error, const char *file, int line)
{
    if (ok)
        return;
    print_error("%s\n", error->message);
    _fail(file, line);
}

void corpora_assert_between(double value, double least, double most, const char *file, int line)
{
    if (value >= least && value <= most)
        return;
    print_error("%g is not between %g and %g\n", value, least, most);
    _fail(file, line);
}

void write_bytes(const char *path, const void *bytes, int64_t size_bytes)
{
    FILE *file = fopen(path, "wbe");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, (size_t)size_bytes, file), size_bytes);
    assert_int_equal(fclose(file), 0);
}

void flip_bit(const char *path, int64_t offset)
{
    FILE *file = fopen(path, "r+be");
    assert_non_null(file);
    fseek(file, offset, SEEK_SET);
    const int byte = fgetc(file);
    assert_int_not_equal(byte, EOF);
    fseek(file, offset, SEEK_SET);
    fputc(byte ^ 1, file);
    assert_int_equal(fclose(file), 0);
}

Vocab *make_vocab(const char *entries, Casing casing)
{
    char *text = memory_format("[PAD] [UNK] [CLS] [SEP] [MASK] %s ", entries);
    for (char *space = text; (space = strchr(space, ' '));)
        *space = '\n';
    write_bytes("vocab.txt", text, (int64_t)strlen(text));
    free(text);
    Error error = {0};
    Vocab *vocab = vocab_load("vocab.txt", casing, &error);
    assert_ok(vocab, &error);
    return vocab;
}

Vocab *make_number_vocab(void)
{
    return make_vocab("one two three four five six ##s . , \" = [ ] sep \u4E00 \u3002", CASING_LOWER);
}

char *render_dataset(const Dataset *dataset)
{
    const int64_t count = dataset_token_count(dataset);
    TokenRun run = {
        .count = count, .ids = memory_allocate(count, sizeof(int32_t)), .boundaries = memory_allocate(count, 1)};
    Error error = {0};
    assert_ok(dataset_read(dataset, &run, &error), &error);
    assert_int_equal(run.boundaries[0], BOUNDARY_DOCUMENT);
    static const char *const gaps[] = {"", " ", " | ", " || "};
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    for (int64_t i = 0; i < count; i++)
        fprintf(out, "%s%s", i ? gaps[run.boundaries[i]] : "", vocab_token(dataset_vocab(dataset), run.ids[i]));
    fclose(out);
    free(run.ids);
    free(run.boundaries);
    return text;
}

const char *pieces_of(const Vocab *vocab, const char *text, SpecialTokens specials)
{
    static char joined[8192];
    Error error = {0};
    assert_ok(vocab_check_reads_text(vocab, &error), &error);
    Tokenizer *tokenizer = tokenizer_create(vocab, specials);
    Tokens tokens = {0};
    tokenizer_encode(tokenizer, text_of(text), &tokens);
    joined[0] = '\0';
    for (int i = 0, length = 0; i < tokens.count; i++)
        length += sprintf(joined + length, "%s%s", i ? " " : "", vocab_token(vocab, tokens.ids[i]));
    tokens_free(&tokens);
    tokenizer_destroy(tokenizer);
    return joined;
}

const char *read_back(const char *input, ReadOptions read, PrepareReport *report)
{
    static char *text;
    static Error error;
    Vocab *vocab = make_number_vocab();
    read.quiet = true;
    const PrepareOptions options = {.out = "read-back", .read = read, .vocab = vocab, .overwrite = true, .threads = 2};
    PrepareReport unused;
    Inputs inputs;
    const bool ok = inputs_find(&inputs, (char *const[]){(char *)input}, 1, &error) &&
                    prepare_corpus(&inputs, &options, report ? report : &unused, &error);
    inputs_free(&inputs);
    vocab_free(vocab);
    if (!ok) {
        assert_int_equal(error.kind, ERROR_INPUT);
        return error.message;
    }
    Dataset *dataset = open_dataset(options.out);
    free(text);
    text = render_dataset(dataset);
    dataset_close(dataset);
    return text;
}

const char *read_back_text(const char *path, const char *text)
{
    write_bytes(path, text, (int64_t)strlen(text));
    return read_back(path, (ReadOptions){0}, NULL);
}

static Vocab *make_numbered_vocab(int64_t tokens)
{
    FILE *file = fopen("numbered-vocab", "we");
    assert_non_null(file);
    fputs("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n", file);
    for (int64_t id = FIRST_WORD; id < FIRST_WORD + tokens; id++)
        fprintf(file, "t%lld\n", (long long)id);
    fclose(file);
    Error error = {0};
    Vocab *vocab = vocab_load("numbered-vocab", CASING_LOWER, &error);
    assert_ok(vocab, &error);
    remove("numbered-vocab");
    return vocab;
}

uint8_t *write_numbered_corpus(const char *folder, NumberedShape shape)
{
    uint8_t *boundaries = memory_allocate(shape.tokens + 1, 1);
    int32_t *ids = memory_allocate(shape.tokens, sizeof *ids);
    RandomStream stream = random_stream(shape.seed, RANDOM_SYNTHETIC_ROWS, 0, 0);
    for (int64_t i = 0; i < shape.tokens; i++) {
        ids[i] = (int32_t)(FIRST_WORD + i);
        const double draw = random_uniform(&stream);
        boundaries[i] = random_below(&stream, (uint64_t)shape.mean_document_tokens) == 0 ? BOUNDARY_DOCUMENT
                        : draw < 0.05                                                    ? BOUNDARY_SENTENCE
                        : draw < 0.8                                                     ? BOUNDARY_WORD
                                                                                         : BOUNDARY_NONE;
    }
    boundaries[0] = boundaries[shape.tokens] = BOUNDARY_DOCUMENT;
    Vocab *vocab = make_numbered_vocab(shape.tokens);
    CorpusWriter *writer = corpus_writer_create(
        &(CorpusWriterOptions){.folder = folder, .vocab = vocab, .shard_tokens = shape.shard_tokens});
    CorpusCounts counts;
    Error error = {0};
    assert_ok(corpus_writer_append(writer, ids, boundaries, shape.tokens, &error) &&
                  corpus_writer_finish(writer, &counts, &error),
              &error);
    corpus_writer_destroy(writer);
    vocab_free(vocab);
    free(ids);
    return boundaries;
}

Dataset *open_dataset(const char *path)
{
    Error error = {0};
    Dataset *dataset = dataset_open(&(DatasetOptions){.path = path}, &error);
    assert_ok(dataset, &error);
    return dataset;
}

const char *open_error(const char *path)
{
    static Error error;
    assert_null(dataset_open(&(DatasetOptions){.path = path}, &error));
    assert_int_equal(error.kind, ERROR_INPUT);
    return error.message;
}
