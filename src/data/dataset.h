/* dataset.h: a tokenized corpus on disk, ready to be sampled. Safe to share between threads. */
#ifndef PRETRAIN_DATA_DATASET_H
#define PRETRAIN_DATA_DATASET_H

#include <stdint.h>

#include "data/vocab.h"
#include "util/error.h"

typedef struct Dataset Dataset;

typedef struct {
    const char *path;   /* a shard folder, or text, which is then prepared once under `cache_folder` */
    const Vocab *vocab; /* shards made with another are refused. NULL: the shards' own, or for text a learnt one */
    Casing casing;      /* for a learnt vocabulary; checked against the shards */
    int vocab_size;     /* the most entries of a learnt vocabulary; 0 is the default */
    const char *cache_folder;
    int threads; /* 0 is all available */
} DatasetOptions;

/* Refuses data without a token. */
Dataset *dataset_open(const DatasetOptions *options, Error *error);
/* Accepts NULL. */
void dataset_close(Dataset *dataset);

const Vocab *dataset_vocab(const Dataset *dataset);
int64_t dataset_token_count(const Dataset *dataset);
int64_t dataset_document_count(const Dataset *dataset);
/* Depends on the tokens and the vocabulary, not on where they lie. */
uint64_t dataset_fingerprint(const Dataset *dataset);

#endif
