/* prepare.c: the corpus is built in a hidden folder inside `out`, which may be a mount point, and then moved up. The
 * old manifest is removed first and the new one is moved last. */
#include "data/store/prepare.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

#include "data/store/manifest.h"
#include "data/store/pipeline.h"
#include "data/store/train_vocab.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/memory.h"

/* Everything that a corpus's folder holds besides the work folder. Replacing a corpus removes nothing else. */
static const char *const corpus_files[] = {MANIFEST_NAME, MANIFEST_HOLDOUT_FOLDER, "vocab.txt", "[0-9]*.shard",
                                           "*.rows",      "*.rows.partial-*"};

static bool is_corpus_file(const char *name)
{
    for (int i = 0; i < COUNT_OF(corpus_files); i++)
        if (fnmatch(corpus_files[i], name, 0) == 0)
            return true;
    for (int i = 0; i < VOCAB_TOKENIZER_FILES; i++)
        if (strcmp(vocab_tokenizer_files[i], name) == 0)
            return true;
    return false;
}

/* A hash of the inputs and settings. It is 0 for a pipe, whose contents cannot be recognized later. */
static uint64_t source_stamp(const Inputs *inputs, const PrepareOptions *options)
{
    const ReadOptions *read = &options->read;
    char *settings =
        memory_format("%d %s %d %d %d %d %d %a", read->format, read->field ? read->field : "", read->has_separator,
                      read->separator, read->skip_bad_records, options->vocab ? 0 : options->casing == CASING_KEEP,
                      options->vocab ? 0 : options->vocab_size, options->holdout);
    const uint64_t stamp =
        XXH64(settings, strlen(settings), inputs->stamp + (options->vocab ? vocab_fingerprint(options->vocab) : 0));
    free(settings);
    return inputs->has_pipe ? 0 : stamp;
}

/* A vocab.txt that equals the vocabulary in use can be overwritten safely. */
static bool may_replace(const char *path, const char *name, const PrepareOptions *options)
{
    Error ignored;
    if (strcmp(name, MANIFEST_HOLDOUT_FOLDER) == 0)
        return is_shard_folder(path);
    if (is_shard_folder(options->out))
        return true;
    if (strcmp(name, "vocab.txt") != 0 || !options->vocab)
        return false;
    Vocab *vocab = vocab_load(path, vocab_lower_case(options->vocab) ? CASING_LOWER : CASING_KEEP, &ignored);
    const bool same = vocab && vocab_fingerprint(vocab) == vocab_fingerprint(options->vocab);
    vocab_free(vocab);
    return same;
}

static bool check_nothing_is_lost(const PrepareOptions *options, Error *error)
{
    PathList names = {0};
    bool ok = folder_list(options->out, &names, error);
    for (int i = 0; ok && i < names.count; i++) {
        char *path = memory_format("%s/%s", options->out, names.paths[i]);
        ok = !is_corpus_file(names.paths[i]) || may_replace(path, names.paths[i], options) ||
             error_set(error, ERROR_INPUT,
                       "%s: is not part of a corpus, but would be replaced; give --out a new folder", path);
        free(path);
    }
    path_list_free(&names);
    return ok;
}

/* Whether the folder holds a valid corpus, and if so its source stamp. */
static bool holds_corpus(const char *folder, uint64_t *stamp)
{
    Manifest manifest;
    Error ignored;
    const bool found = manifest_read(&manifest, folder, &ignored);
    *stamp = manifest.source_stamp;
    manifest_free(&manifest);
    return found;
}

bool prepare_is_current(const Inputs *inputs, const PrepareOptions *options)
{
    uint64_t stamp = 0;
    return holds_corpus(options->out, &stamp) && stamp != 0 && stamp == source_stamp(inputs, options);
}

static bool remove_in(const char *folder, const char *name, Error *error)
{
    char *path = memory_format("%s/%s", folder, name);
    const bool ok = file_remove_tree(path, error);
    free(path);
    return ok;
}

static bool move_up(const char *work, const char *out, const char *name, Error *error)
{
    char *from = memory_format("%s/%s", work, name), *to = memory_format("%s/%s", out, name);
    const bool ok = file_rename(from, to, error);
    free(from);
    free(to);
    return ok;
}

static bool publish(const char *work, const char *out, Error *error)
{
    PathList old = {0}, fresh = {0};
    bool ok = remove_in(out, MANIFEST_NAME, error) && folder_list(out, &old, error) && folder_list(work, &fresh, error);
    /* The vocab.txt there may be the user's only copy, so it is replaced in one step. */
    for (int i = 0; ok && i < old.count; i++)
        ok = !is_corpus_file(old.paths[i]) || strcmp(old.paths[i], "vocab.txt") == 0 ||
             remove_in(out, old.paths[i], error);
    for (int i = 0; ok && i < fresh.count; i++)
        ok = strcmp(fresh.paths[i], MANIFEST_NAME) == 0 || move_up(work, out, fresh.paths[i], error);
    path_list_free(&old);
    path_list_free(&fresh);
    return ok && move_up(work, out, MANIFEST_NAME, error);
}

static bool write_corpus(const Inputs *inputs, const PrepareOptions *options, const Vocab *vocab, const char *folder,
                         PrepareReport *report, Error *error)
{
    const CorpusWriterOptions writing = {folder, vocab, options->holdout, source_stamp(inputs, options),
                                         options->shard_tokens};
    CorpusWriter *writer = corpus_writer_create(&writing);
    Pipeline *pipeline = pipeline_create(vocab, writer, options->threads);
    const Sink sink = pipeline_sink(pipeline);
    const bool ok = reader_run(inputs, &options->read, &sink, "tokenizing", &report->read, error) &&
                    pipeline_finish(pipeline, &report->read, error) &&
                    corpus_writer_finish(writer, &report->corpus, error) &&
                    (report->corpus.tokens > 0 || reader_found_nothing(inputs, error));
    pipeline_destroy(pipeline);
    corpus_writer_destroy(writer);
    report->files = inputs->files.count;
    report->vocab_size = vocab_size(vocab);
    report->lower_case = vocab_lower_case(vocab);
    report->vocab_trained = !options->vocab;
    return ok;
}

static bool build(const Inputs *inputs, const PrepareOptions *options, PrepareReport *report, Error *error)
{
    ReadOptions first_pass = options->read;
    first_pass.quiet = true;
    Vocab *trained =
        options->vocab ? NULL : train_vocab(inputs, &first_pass, options->vocab_size, options->casing, error);
    const Vocab *vocab = options->vocab ? options->vocab : trained;
    char *work = memory_format("%s/" MANIFEST_WORK_FOLDER, options->out);
    const bool ok = vocab && file_remove_tree(work, error) && file_make_folder(work, error) &&
                    write_corpus(inputs, options, vocab, work, report, error) && publish(work, options->out, error);
    Error ignored;
    file_remove_tree(work, &ignored);
    free(work);
    vocab_free(trained);
    return ok;
}

bool prepare_corpus(const Inputs *inputs, const PrepareOptions *options, PrepareReport *report, Error *error)
{
    const double started = clock_seconds();
    *report = (PrepareReport){0};
    if (inputs->has_pipe && !options->vocab)
        return error_set(error, ERROR_INPUT,
                         "%s: a pipe can be read only once, and training a vocabulary needs a pass of its own; run "
                         "`pretrain vocab` first, and give its result to --vocab",
                         inputs->name);
    const bool existed = file_exists(options->out);
    if (existed && !file_is_folder(options->out))
        return error_set(error, ERROR_INPUT, "%s: is a file; give --out a folder", options->out);
    const int lock = file_make_folder(options->out, error) ? folder_lock(options->out, error) : -1;
    if (lock < 0)
        return false;
    uint64_t old_stamp = 0;
    const bool occupied = holds_corpus(options->out, &old_stamp);
    const bool same = prepare_is_current(inputs, options);
    bool ok = true;
    if (same && options->reuse)
        report->up_to_date = true;
    else if (occupied && !same && !options->overwrite)
        ok = error_set(error, ERROR_INPUT,
                       "%s: already holds a corpus made from other inputs or settings; give --out a new folder, or add "
                       "--overwrite",
                       options->out);
    else
        ok = check_nothing_is_lost(options, error) && build(inputs, options, report, error);
    if (!ok && !existed)
        rmdir(options->out);
    close(lock);
    report->seconds = clock_seconds() - started;
    return ok;
}
