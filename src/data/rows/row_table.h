/* row_table.h: where each row starts in the token stream. Packing is sequential, so it is done once and kept on disk,
 * after which any row is one small read away. Safe to share between threads. */
#ifndef PRETRAIN_DATA_ROWS_ROW_TABLE_H
#define PRETRAIN_DATA_ROWS_ROW_TABLE_H

#include "data/rows/packing.h"
#include "data/store/block_file.h"
#include "data/store/dataset.h"

typedef struct {
    int64_t rows, examples;  /* of an epoch */
    int64_t tokens;          /* of an epoch, with [CLS] and [SEP] and without padding */
    int64_t paired_examples; /* those with two segments */
    int longest_example;
    int most_pairs; /* in one row */
} RowStats;

typedef struct {
    BlockFile file;
    int64_t stream_tokens;
    int seq_len;
    RowStats stats;
} RowTable;

/* Finds the table or builds it: beside the shards if it may write there, else in the cache folder, and if that is NULL
 * in a temporary file. */
bool row_table_open(RowTable *table, const Dataset *dataset, Packing packing, bool may_write_beside_shards,
                    const char *cache_folder, Error *error);
/* Accepts a zeroed table. */
void row_table_close(RowTable *table);
/* Sets the run's `first` and `count`. */
bool row_table_find(const RowTable *table, int64_t row, TokenRun *run, Error *error);

#endif
