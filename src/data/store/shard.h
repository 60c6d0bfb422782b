/* shard.h: one file of a corpus's token stream, with the boundary at each token. A document may continue in the next
 * shard. docs/formats.md has the bytes. */
#ifndef PRETRAIN_DATA_STORE_SHARD_H
#define PRETRAIN_DATA_STORE_SHARD_H

#include "data/store/block_file.h"
#include "data/store/token_run.h"
#include "tokenizer/vocab.h"

/* Safe to share between threads. */
typedef struct {
    BlockFile file;
    int64_t tokens;
    int64_t documents; /* that begin in it */
    int32_t vocab_size;
    uint64_t vocab_fingerprint;
} Shard;

/* `fix` is as for block_file_open. */
bool shard_open(Shard *shard, const char *path, const char *fix, Error *error);
/* Accepts a zeroed shard. */
void shard_close(Shard *shard);
/* The run lies within the shard. Its `document` counts from the first to begin here, so it may be -1. */
bool shard_read(const Shard *shard, TokenRun *run, Error *error);

typedef struct ShardWriter ShardWriter;

ShardWriter *shard_writer_open(const char *path, const Vocab *vocab, Error *error);
bool shard_writer_append(ShardWriter *writer, const int32_t *ids, const uint8_t *boundaries, int64_t count,
                         Error *error);
/* `checksum` is the header's, which covers the whole shard. Both free the writer; discarding accepts NULL. */
bool shard_writer_commit(ShardWriter *writer, uint64_t *checksum, Error *error);
void shard_writer_discard(ShardWriter *writer);

#endif
