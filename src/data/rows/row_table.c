/* row_table.c: the file is named after everything that it depends on, so a stale one is never opened. */
#include "data/rows/row_table.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/file.h"
#include "util/folder.h"
#include "util/memory.h"
#include "util/meter.h"

enum { BLOCK_ROWS = 62, WINDOW_TOKENS = 1 << 18 };
enum {
    FIELD_FINGERPRINT,
    FIELD_SEQ_LEN,
    FIELD_PAIRS,
    FIELD_ROWS,
    FIELD_EXAMPLES,
    FIELD_PAIRED,
    FIELD_LONGEST,
    FIELD_MOST_PAIRS
};

/* The version must also change whenever the rules in packing.c do. */
static const BlockFormat format = {
    {'P', 'T', 'R', 'O', 'W', 'S', '\0', '\n'}, 1, "row table", "delete it, and the next run will build it again"};

typedef struct {
    uint64_t starts[BLOCK_ROWS + 1]; /* the last is where the last row ends */
    uint64_t room_for_checksum;
} Block;

static void count_row(const RowPlan *plan, uint64_t *fields)
{
    int pairs = 0;
    for (int i = 0; i < plan->example_count; i++) {
        pairs += plan->examples[i].paired;
        fields[FIELD_LONGEST] = (uint64_t)max_i64((int64_t)fields[FIELD_LONGEST], example_width(plan->examples[i]));
    }
    fields[FIELD_ROWS]++;
    fields[FIELD_EXAMPLES] += (uint64_t)plan->example_count;
    fields[FIELD_PAIRED] += (uint64_t)pairs;
    fields[FIELD_MOST_PAIRS] = (uint64_t)max_i64((int64_t)fields[FIELD_MOST_PAIRS], pairs);
}

static bool write_rows(BlockWriter *writer, const Dataset *dataset, Packing packing, uint64_t *fields, Error *error)
{
    const int64_t total = dataset_token_count(dataset);
    TokenRun window = {.boundaries = memory_allocate(WINDOW_TOKENS, 1)};
    Meter meter = meter_start("packing rows", "M tokens", total);
    Block block = {0};
    RowPlan plan;
    bool ok = true;
    for (int64_t first = 0; ok && first < total;) {
        if (first + packing.seq_len > window.first + window.count) {
            window.first = first;
            window.count = WINDOW_TOKENS;
            meter_update(&meter, first);
            ok = dataset_read(dataset, &window, error);
            continue;
        }
        packing_plan_row(packing, first, total - first, window.boundaries + (first - window.first), &plan);
        first += plan.tokens;
        const uint64_t place = fields[FIELD_ROWS] % BLOCK_ROWS + 1;
        block.starts[place] = (uint64_t)first;
        count_row(&plan, fields);
        if (place == BLOCK_ROWS || first == total) {
            ok = block_writer_append(writer, &block, error);
            block = (Block){.starts = {(uint64_t)first}};
        }
    }
    meter_clear(&meter);
    free(window.boundaries);
    return ok && dataset_check_all(dataset, error);
}

static bool build(const char *path, const Dataset *dataset, Packing packing, Error *error)
{
    BlockHeader header = {.fields = {dataset_fingerprint(dataset), (uint64_t)packing.seq_len, packing.pairs}};
    BlockWriter *writer = block_writer_open(path, &format, sizeof(Block), error);
    if (writer && write_rows(writer, dataset, packing, header.fields, error))
        return block_writer_commit(writer, &header, error);
    block_writer_discard(writer);
    return false;
}

static bool load(RowTable *table, const char *path, const Dataset *dataset, Packing packing, Error *error)
{
    if (!block_file_open(&table->file, path, &format, NULL, error))
        return false;
    const BlockHeader *header = &table->file.header;
    const uint64_t *fields = header->fields, seq_len = (uint64_t)packing.seq_len;
    const int64_t tokens = dataset_token_count(dataset);
    if (fields[FIELD_FINGERPRINT] != dataset_fingerprint(dataset) || fields[FIELD_SEQ_LEN] != seq_len ||
        fields[FIELD_PAIRS] != packing.pairs || header->block_bytes != sizeof(Block) || fields[FIELD_ROWS] == 0 ||
        (fields[FIELD_ROWS] - 1) / BLOCK_ROWS + 1 != header->block_count || fields[FIELD_EXAMPLES] > (uint64_t)tokens ||
        fields[FIELD_PAIRED] > fields[FIELD_EXAMPLES] || fields[FIELD_MOST_PAIRS] > seq_len) {
        block_file_damaged(&table->file, "it does not fit the shards", error);
        row_table_close(table);
        return false;
    }
    table->stream_tokens = tokens;
    table->seq_len = packing.seq_len;
    table->stats = (RowStats){.rows = (int64_t)fields[FIELD_ROWS],
                              .examples = (int64_t)fields[FIELD_EXAMPLES],
                              .tokens = tokens + (int64_t)(2 * fields[FIELD_EXAMPLES] + fields[FIELD_PAIRED]),
                              .paired_examples = (int64_t)fields[FIELD_PAIRED],
                              .longest_example = (int)fields[FIELD_LONGEST],
                              .most_pairs = (int)fields[FIELD_MOST_PAIRS]};
    return true;
}

static bool open_in(RowTable *table, const char *folder, bool may_build, const Dataset *dataset, Packing packing,
                    Error *error)
{
    char *path = memory_format("%s/%016" PRIx64 "-%d%s.rows", folder, dataset_fingerprint(dataset), packing.seq_len,
                               packing.pairs ? "-nsp" : "");
    const bool ok = load(table, path, dataset, packing, error) ||
                    (may_build && file_make_folder(folder, error) && build(path, dataset, packing, error) &&
                     load(table, path, dataset, packing, error));
    free(path);
    return ok;
}

bool row_table_open(RowTable *table, const Dataset *dataset, Packing packing, bool may_write_beside_shards,
                    const char *cache_folder, Error *error)
{
    *table = (RowTable){0};
    const bool writable = may_write_beside_shards && access(dataset_folder(dataset), W_OK) == 0;
    Error fault = {0};
    bool ok = open_in(table, dataset_folder(dataset), writable, dataset, packing, &fault);
    if (!ok && !writable && cache_folder) {
        ok = open_in(table, cache_folder, true, dataset, packing, &fault);
    } else if (!ok && !writable) {
        char *folder = folder_make_temporary(&fault);
        ok = folder && open_in(table, folder, true, dataset, packing, &fault);
        folder_remove_temporary(folder);
    }
    if (!ok)
        *error = fault;
    return ok;
}

void row_table_close(RowTable *table)
{
    block_file_close(&table->file);
}

bool row_table_find(const RowTable *table, int64_t row, TokenRun *run, Error *error)
{
    Block block;
    if (!block_file_read(&table->file, row / BLOCK_ROWS, &block, error))
        return false;
    const uint64_t first = block.starts[row % BLOCK_ROWS], end = block.starts[row % BLOCK_ROWS + 1];
    if (first >= end || end > (uint64_t)table->stream_tokens || end - first > (uint64_t)table->seq_len - 2)
        return block_file_damaged(&table->file, "a row lies outside the shards", error);
    run->first = (int64_t)first;
    run->count = (int64_t)(end - first);
    return true;
}
