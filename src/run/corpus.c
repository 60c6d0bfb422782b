/* corpus.c: from a config's keys to an open dataset and its sampler. */
#include "run/corpus.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/embedded.h"
#include "util/file.h"
#include "util/folder.h"
#include "util/log.h"
#include "util/memory.h"

enum { EVALUATION_SEED = 0 };

Casing corpus_casing(const Config *config)
{
    const Casing casings[] = {
        [LOWER_CASE_AUTO] = CASING_AUTO, [LOWER_CASE_TRUE] = CASING_LOWER, [LOWER_CASE_FALSE] = CASING_KEEP};
    return casings[config->lower_case];
}

SamplerOptions corpus_sampler_options(const Plan *plan, const Objective *objective)
{
    const Config *config = plan_config(plan);
    SamplerOptions options = {.seq_len = config->seq_len,
                              .batch_size = config->batch_size,
                              .task = config->task,
                              .seed = (uint64_t)config->seed,
                              .rank = plan_placement(plan)->rank,
                              .ranks = plan_placement(plan)->ranks};
    objective_set_labelers(objective, &options);
    return options;
}

/* Joins the embedded files whose names start with `prefix`. An identical file is not rewritten, so that its cached
 * shards stay valid. */
static bool write_sample(const char *prefix, const char *path, Error *error)
{
    char *text = memory_format("%s", "");
    for (const EmbeddedFile *file = embedded_files; file->name; file++) {
        if (strncmp(file->name, prefix, strlen(prefix)) != 0)
            continue;
        memory_append(&text, "%s%s", *text ? "\n" : "", file->text);
    }
    int64_t size_bytes = 0;
    char *old = file_exists(path) ? file_read(path, INT32_MAX, &size_bytes, error) : NULL;
    const bool ok = (old && strcmp(old, text) == 0) || file_write(path, text, (int64_t)strlen(text), error);
    free(old);
    free(text);
    return ok;
}

/* An empty path stands for the sample's files that start with `sample_prefix`. */
static bool open_rows(Corpus *corpus, DatasetOptions data, SamplerOptions rows, const char *sample_prefix, Error *error)
{
    rows.read_only_shards = !data.cache_folder;
    char host[256] = "", own_folder[VALUE_TEXT_BYTES + 2 * sizeof host];
    /* Rank 0 is already reading its cache, so other ranks write to a folder per host. */
    if (data.cache_folder && rows.rank > 0) {
        gethostname(host, sizeof host - 1);
        snprintf(own_folder, sizeof own_folder, "%s-%s", data.cache_folder, host);
        data.read_only_cache = data.cache_folder;
        data.cache_folder = own_folder;
    }
    if (!data.cache_folder)
        data.cache_folder = corpus->temporary_folder = folder_make_temporary(error);
    if (!data.cache_folder)
        return false;
    rows.cache_folder = data.cache_folder;
    char *sample = memory_format("%s/sample.txt", data.cache_folder);
    bool ok = true;
    if (!*data.path) {
        ok = file_make_folder(data.cache_folder, error) && write_sample(sample_prefix, sample, error);
        data.path = sample;
    }
    corpus->dataset = ok ? dataset_open(&data, error) : NULL;
    corpus->sampler = corpus->dataset ? sampler_create(corpus->dataset, &rows, error) : NULL;
    free(sample);
    return corpus->sampler != NULL;
}

static bool holds_vocab(const char *folder)
{
    return *folder && folder_holds(folder, "vocab.txt");
}

static bool check_vocab_size(const Config *config, const Vocab *vocab, const char *source, Error *error)
{
    return !config->model.vocab_size || config->model.vocab_size == vocab_size(vocab) ||
           error_set(error, ERROR_INPUT,
                     "vocab_size = %d, but the vocabulary of %s has %d entries; set vocab_size = auto, or use the "
                     "vocabulary that the model is meant for",
                     config->model.vocab_size, source, vocab_size(vocab));
}

/* A model's weights mean nothing under another vocabulary, even one of the same size. */
static bool check_model_vocab(const char *model, const Vocab *vocab, Error *error)
{
    Vocab *own = vocab_load(model, CASING_AUTO, error);
    const bool ok = own && (vocab_fingerprint(own) == vocab_fingerprint(vocab) ||
                            error_set(error, ERROR_INPUT,
                                      "the model in %s was trained with another vocabulary or casing (%d entries, "
                                      "lower_case = %s) than the one given (%d entries, lower_case = %s); leave out "
                                      "vocab and lower_case to use the model's own",
                                      model, vocab_size(own), vocab_lower_case(own) ? "true" : "false",
                                      vocab_size(vocab), vocab_lower_case(vocab) ? "true" : "false"));
    vocab_free(own);
    return ok;
}

/* Some models' tables are padded for speed, and some have rows for tokens that were added outside the vocabulary. */
static bool has_spare_rows(const Config *config, const char *model, const Vocab *vocab)
{
    const int spare = config->model.vocab_size - vocab_size(vocab);
    if (!*model || spare <= 0)
        return false;
    log_warning("%s: has %d word embeddings but %d tokens in its vocabulary; the %d spare rows are left out", model,
                config->model.vocab_size, vocab_size(vocab), spare);
    return true;
}

static void take_vocab(Plan *plan, const Vocab *vocab)
{
    plan_take_vocab(plan, vocab_size(vocab), vocab_special_ids(vocab).pad);
}

Vocab *corpus_load_vocab(Plan *plan, Error *error)
{
    const Config *config = plan_config(plan);
    const char *model = plan_model_path(plan), *path = *config->vocab ? config->vocab : model;
    Vocab *vocab = vocab_load(path, corpus_casing(config), error);
    if (vocab && (!*model || check_model_vocab(model, vocab, error)) &&
        (has_spare_rows(config, model, vocab) || check_vocab_size(config, vocab, path, error))) {
        take_vocab(plan, vocab);
        return vocab;
    }
    vocab_free(vocab);
    return NULL;
}

bool corpus_open(Corpus *corpus, Plan *plan, const Objective *objective, const char *cache_folder, Error *error)
{
    const Config *config = plan_config(plan);
    *corpus = (Corpus){0};
    if (*config->vocab || *config->init) {
        corpus->given_vocab = corpus_load_vocab(plan, error);
        if (!corpus->given_vocab)
            return false;
    }
    const DatasetOptions data = {.path = config->data,
                                 .vocab = corpus->given_vocab,
                                 .casing = corpus_casing(config),
                                 .vocab_size = config->model.vocab_size,
                                 .cache_folder = cache_folder,
                                 .threads = config->threads};
    /* A trained vocabulary may come out smaller than asked for, but that of shards must match. */
    if (!open_rows(corpus, data, corpus_sampler_options(plan, objective), "sample/train", error) ||
        (!corpus->given_vocab && holds_vocab(config->data) &&
         !check_vocab_size(config, dataset_vocab(corpus->dataset), config->data, error))) {
        corpus_close(corpus);
        return false;
    }
    take_vocab(plan, dataset_vocab(corpus->dataset));
    return true;
}

bool corpus_open_evaluation(Corpus *corpus, const Plan *plan, const Objective *objective, const Vocab *vocab,
                            double mask_prob, const char *cache_folder, Error *error)
{
    const Config *config = plan_config(plan);
    *corpus = (Corpus){0};
    const DatasetOptions data = {
        .path = config->eval_data, .vocab = vocab, .cache_folder = cache_folder, .threads = config->threads};
    SamplerOptions rows = corpus_sampler_options(plan, objective);
    rows.task.mask_prob = mask_prob;
    rows.task.whole_word_mask = false;
    rows.seed = EVALUATION_SEED;
    rows.single_pass = true;
    if (open_rows(corpus, data, rows, "sample/valid", error))
        return true;
    corpus_close(corpus);
    return false;
}

void corpus_close(Corpus *corpus)
{
    sampler_destroy(corpus->sampler);
    dataset_close(corpus->dataset);
    vocab_free(corpus->given_vocab);
    folder_remove_temporary(corpus->temporary_folder);
    *corpus = (Corpus){0};
}
