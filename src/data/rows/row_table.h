/* row_table.h: where each row starts in the token stream. Packing is sequential, so it is done once and kept on disk,
 * after which any row is one small read away. Safe to share between threads. */
#ifndef PRETRAIN_DATA_ROWS_ROW_TABLE_H
#define PRETRAIN_DATA_ROWS_ROW_TABLE_H

#include "data/rows/packing.h"
#include "data/rows/sampler.h"
#include "data/store/block_file.h"

typedef struct {
    BlockFile file;
    int64_t stream_tokens;
    int seq_len;
    SamplerStats stats;
    int most_pairs; /* in one row */
} RowTable;

/* Finds the table or builds it: beside the shards if it may write there, else in the cache folder, and if that is NULL
 * in a temporary file. */
bool row_table_open(RowTable *table, const Dataset *dataset, Packing packing, const SamplerOptions *options,
                    Error *error);
/* Accepts a zeroed table. */
void row_table_close(RowTable *table);
/* Sets the run's `first` and `count`. */
bool row_table_find(const RowTable *table, int64_t row, TokenRun *run, Error *error);

#endif
