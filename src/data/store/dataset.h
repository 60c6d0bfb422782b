/* dataset.h: a tokenized corpus on disk, ready to be sampled. Safe to share between threads. */
#ifndef PRETRAIN_DATA_STORE_DATASET_H
#define PRETRAIN_DATA_STORE_DATASET_H

#include <stdint.h>

#include "data/store/token_run.h"
#include "tokenizer/vocab.h"
#include "util/error.h"

typedef struct Dataset Dataset;

typedef struct {
    /* Shard folders, or text, which is then prepared once under `cache_folder`. Commas separate several paths. */
    const char *path;
    const Vocab *vocab; /* shards made with another are refused. NULL: the shards' own, or one trained on the text */
    Casing casing;      /* for a trained vocabulary; checked against the shards */
    int vocab_size;     /* the maximum size of a trained vocabulary; 0 is the default */
    /* Another process's cache, or NULL. It is used if it already holds this text, and is never written. */
    const char *read_only_cache;
    const char *cache_folder; /* NULL: a temporary folder, removed on closing */
    int threads;              /* 0 is all available */
} DatasetOptions;

/* Refuses data without a token. */
Dataset *dataset_open(const DatasetOptions *options, Error *error);
/* Checks only that the files exist, without reading them. */
bool dataset_check_path(const char *path, Error *error);
/* Accepts NULL. */
void dataset_close(Dataset *dataset);

const Vocab *dataset_vocab(const Dataset *dataset);
int64_t dataset_token_count(const Dataset *dataset);
int64_t dataset_document_count(const Dataset *dataset);
/* Depends on the tokens and the vocabulary, not on their paths. */
uint64_t dataset_fingerprint(const Dataset *dataset);
/* The first shard folder. */
const char *dataset_folder(const Dataset *dataset);
/* The documents that `prepare` held out, as a `path` to open; NULL if there are none. */
const char *dataset_holdout_path(const Dataset *dataset);

/* Checks what it reads against its checksums, and names a damaged shard. `first` must be below the token count. Past
 * the corpus's end, boundaries read as BOUNDARY_DOCUMENT and ids are left as they are. */
bool dataset_read(const Dataset *dataset, TokenRun *run, Error *error);

#endif
