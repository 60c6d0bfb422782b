/* token_run.h: a request for consecutive tokens, from a dataset or from one shard. */
#ifndef PRETRAIN_DATA_STORE_TOKEN_RUN_H
#define PRETRAIN_DATA_STORE_TOKEN_RUN_H

#include "data/input/boundary.h"

/* Shards are read in blocks of this many tokens, so a run within one block is the cheapest to read. */
enum { DATASET_BLOCK_TOKENS = 1024 };

/* The caller sets the range and provides the arrays. */
typedef struct {
    int64_t first, count;
    int32_t *ids;        /* [count], or NULL if they are not wanted */
    uint8_t *boundaries; /* [count], each a Boundary */
    int64_t document;    /* set by reading: the number of the first token's document */
} TokenRun;

#endif
