/* dataset.c: the shards of one or more folders, end to end, as one stream of tokens. */
#include "data/store/dataset.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

#include "data/store/manifest.h"
#include "data/store/prepare.h"
#include "data/store/shard.h"
#include "util/file.h"
#include "util/log.h"
#include "util/memory.h"

typedef struct {
    Shard shard;
    int64_t tokens_before, documents_before;
} ShardEntry;

struct Dataset {
    Vocab *vocab;
    ShardEntry *shards;
    int shard_count;
    int64_t tokens, documents;
    uint64_t fingerprint;
    char *folder, *holdout_path, *temporary_folder;
};

static const char *casing_name(const Vocab *vocab)
{
    return vocab_lower_case(vocab) ? "uncased" : "cased";
}

static bool check_same_vocab(const char *folder, const Vocab *own, const Vocab *other, const char *other_name,
                             Error *error)
{
    return vocab_fingerprint(own) == vocab_fingerprint(other) ||
           error_set(error, ERROR_INPUT,
                     "%s: its shards were made with another vocabulary (%d entries, %s) than %s (%d entries, %s)%s; "
                     "use the same one for both, or run `pretrain prepare` again",
                     folder, vocab_size(own), casing_name(own), other_name, vocab_size(other), casing_name(other),
                     vocab_size(own) == vocab_size(other) && vocab_lower_case(own) == vocab_lower_case(other)
                         ? ": the entries differ"
                         : "");
}

static bool add_vocab(Dataset *dataset, const char *folder, const Manifest *manifest, const DatasetOptions *options,
                      Error *error)
{
    Vocab *own = vocab_load(folder, CASING_AUTO, error);
    if (!own)
        return false;
    bool ok = vocab_fingerprint(own) == manifest->vocab_fingerprint ||
              error_set(error, ERROR_INPUT,
                        "%s/vocab.txt: it or tokenizer_config.json has changed since the shards were made; put it "
                        "back, or run `pretrain prepare` again",
                        folder);
    if (ok && options->casing != CASING_AUTO && (options->casing == CASING_LOWER) != vocab_lower_case(own))
        ok = error_set(
            error, ERROR_INPUT,
            "%s: its shards are %s, which contradicts lower_case; leave that key out, or run `pretrain prepare` again",
            folder, casing_name(own));
    ok = ok && (!options->vocab || check_same_vocab(folder, own, options->vocab, "the one in use", error)) &&
         (!dataset->vocab || check_same_vocab(folder, own, dataset->vocab, dataset->folder, error));
    if (ok && !dataset->vocab) {
        dataset->vocab = own;
        dataset->folder = memory_format("%s", folder);
    } else {
        vocab_free(own);
    }
    return ok;
}

static bool add_shard(Dataset *dataset, const char *path, uint64_t checksum, Error *error)
{
    dataset->shards = memory_resize(dataset->shards, dataset->shard_count + 1, sizeof *dataset->shards);
    ShardEntry *entry = &dataset->shards[dataset->shard_count];
    Shard *shard = &entry->shard;
    if (!shard_open(shard, path, error))
        return false;
    dataset->shard_count++;
    if (shard->file.header.checksum != checksum || shard->vocab_size != vocab_size(dataset->vocab))
        return block_file_damaged(&shard->file, "it is not the one that " MANIFEST_NAME " lists", error);
    entry->tokens_before = dataset->tokens;
    entry->documents_before = dataset->documents;
    dataset->tokens += shard->tokens;
    dataset->documents += shard->documents;
    dataset->fingerprint = XXH64(&checksum, sizeof checksum, dataset->fingerprint);
    return true;
}

static bool add_folder(Dataset *dataset, const char *folder, const DatasetOptions *options, Error *error)
{
    Manifest manifest;
    if (!manifest_read(&manifest, folder, error))
        return false;
    bool ok = add_vocab(dataset, folder, &manifest, options, error);
    for (int i = 0; ok && i < manifest.shard_count; i++) {
        char *path = manifest_shard_path(folder, i);
        ok = add_shard(dataset, path, manifest.shard_checksums[i], error);
        free(path);
    }
    if (manifest.has_holdout) {
        char *before = dataset->holdout_path;
        dataset->holdout_path =
            memory_format("%s%s%s/" MANIFEST_HOLDOUT_FOLDER, before ? before : "", before ? "," : "", folder);
        free(before);
    }
    manifest_free(&manifest);
    return ok;
}

static bool add_text(Dataset *dataset, const DatasetOptions *options, Error *error)
{
    const char *cache = options->cache_folder;
    if (!cache && !(cache = dataset->temporary_folder = folder_make_temporary(error)))
        return false;
    Inputs inputs;
    if (!inputs_find(&inputs, (char *const[]){(char *)options->path}, 1, error))
        return false;
    char *folder = memory_format("%s/shards", options->read_only_cache ? options->read_only_cache : cache);
    PrepareOptions preparing = {.out = folder,
                                .vocab = options->vocab,
                                .casing = options->casing,
                                .vocab_size = options->vocab_size,
                                .overwrite = true,
                                .reuse = true,
                                .threads = options->threads};
    if (options->read_only_cache && !prepare_is_current(&inputs, &preparing)) {
        free(folder);
        preparing.out = folder = memory_format("%s/shards", cache);
    }
    PrepareReport report;
    const bool ok = prepare_corpus(&inputs, &preparing, &report, error) && add_folder(dataset, folder, options, error);
    if (ok && !report.up_to_date) {
        log_info("%s: prepared %" PRId64 " tokens in %" PRId64
                 " documents, %.2f%% [UNK], with a%s vocabulary of %d entries",
                 inputs.name, dataset->tokens, dataset->documents,
                 100.0 * (double)report.corpus.unknown_tokens / (double)dataset->tokens,
                 report.vocab_trained ? " newly trained" : "", report.vocab_size);
        prepare_warn(&report);
    }
    free(folder);
    inputs_free(&inputs);
    return ok;
}

static bool add_paths(Dataset *dataset, const PathList *paths, const DatasetOptions *options, Error *error)
{
    const char *text = NULL, *shards = NULL;
    for (int i = 0; i < paths->count; i++)
        *(is_shard_folder(paths->paths[i]) ? &shards : &text) = paths->paths[i];
    if (text && shards)
        return error_set(error, ERROR_INPUT,
                         "%s is text and %s holds shards, which cannot be mixed; run `pretrain prepare %s --vocab %s "
                         "--out DIR` first",
                         text, shards, text, shards);
    bool ok = !text || add_text(dataset, options, error);
    for (int i = 0; ok && shards && i < paths->count; i++)
        ok = add_folder(dataset, paths->paths[i], options, error);
    return ok;
}

Dataset *dataset_open(const DatasetOptions *options, Error *error)
{
    Dataset *dataset = memory_allocate(1, sizeof *dataset);
    PathList paths = {0};
    const bool ok = path_list_expand(&paths, options->path, error) && add_paths(dataset, &paths, options, error);
    path_list_free(&paths);
    if (ok)
        return dataset;
    dataset_close(dataset);
    return NULL;
}

bool dataset_check_path(const char *path, Error *error)
{
    PathList paths = {0};
    const bool ok = path_list_expand(&paths, path, error);
    path_list_free(&paths);
    return ok;
}

void dataset_close(Dataset *dataset)
{
    if (!dataset)
        return;
    for (int i = 0; i < dataset->shard_count; i++)
        shard_close(&dataset->shards[i].shard);
    folder_remove_temporary(dataset->temporary_folder);
    vocab_free(dataset->vocab);
    free(dataset->shards);
    free(dataset->folder);
    free(dataset->holdout_path);
    free(dataset);
}

const Vocab *dataset_vocab(const Dataset *dataset)
{
    return dataset->vocab;
}

int64_t dataset_token_count(const Dataset *dataset)
{
    return dataset->tokens;
}

int64_t dataset_document_count(const Dataset *dataset)
{
    return dataset->documents;
}

uint64_t dataset_fingerprint(const Dataset *dataset)
{
    return dataset->fingerprint;
}

const char *dataset_folder(const Dataset *dataset)
{
    return dataset->folder;
}

const char *dataset_holdout_path(const Dataset *dataset)
{
    return dataset->holdout_path;
}

static const ShardEntry *find_shard(const Dataset *dataset, int64_t token)
{
    int low = 0;
    for (int high = dataset->shard_count; high - low > 1;) {
        const int middle = (low + high) / 2;
        *(dataset->shards[middle].tokens_before <= token ? &low : &high) = middle;
    }
    return &dataset->shards[low];
}

bool dataset_read(const Dataset *dataset, TokenRun *run, Error *error)
{
    const int64_t count = min_i64(run->count, dataset->tokens - run->first);
    const ShardEntry *entry = find_shard(dataset, run->first);
    for (int64_t done = 0; done < count; entry++) {
        const int64_t first = run->first + done - entry->tokens_before;
        TokenRun part = {first, min_i64(count - done, entry->shard.tokens - first), run->ids ? run->ids + done : NULL,
                         run->boundaries + done, 0};
        if (!shard_read(&entry->shard, &part, error))
            return false;
        if (done == 0)
            run->document = entry->documents_before + part.document;
        done += part.count;
    }
    memset(run->boundaries + count, BOUNDARY_DOCUMENT, (size_t)(run->count - count));
    return true;
}
