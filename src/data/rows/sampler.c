/* sampler.c: from a position in the run to a finished row. Every draw is keyed by the row's number and the epoch. */
#include "data/rows/sampler.h"

#include <stdlib.h>

#include "data/rows/masking.h"
#include "data/rows/pairing.h"
#include "data/rows/permutation.h"
#include "data/rows/row_table.h"
#include "util/log.h"
#include "util/memory.h"

struct Sampler {
    const Dataset *dataset; /* NULL for synthetic rows */
    SamplerOptions options;
    Packing packing;
    Masking masking;
    RowTable table;
};

/* One row of one epoch, and room to build it. */
typedef struct {
    int64_t number;
    uint32_t epoch;
    TokenRun run; /* its count is 0 for a row of padding */
    RowPlan plan;
    Pair pairs[PACKING_MAX_EXAMPLES]; /* by example */
    int32_t ids[BATCH_MAX_SEQ_LEN];
    uint8_t boundaries[BATCH_MAX_SEQ_LEN];
    Maskable maskable;
} Row;

static Sampler *allocate(const SamplerOptions *options, int32_t vocab_size, SpecialIds special, bool pairs)
{
    Sampler *sampler = memory_allocate(1, sizeof *sampler);
    sampler->options = *options;
    sampler->packing = (Packing){options->seq_len, pairs};
    sampler->masking = (Masking){options->mask_prob, options->whole_word_mask, vocab_size, special};
    return sampler;
}

static void warn_of_missing_pairs(const Sampler *sampler)
{
    const SamplerStats stats = sampler->table.stats;
    const char *what = sampler->options.single_pass ? "evaluation data" : "data";
    if (!sampler->packing.pairs)
        log_warning("the %s is one document, so no example has an NSP label; set nsp = false, or see `--layout` in "
                    "`pretrain prepare --help`",
                    what);
    else if (stats.paired_examples * 2 < stats.examples)
        log_warning("only %.0f%% of the examples in the %s have an NSP label, since a document of one sentence has no "
                    "next one; use longer documents, or set nsp = false",
                    100.0 * (double)stats.paired_examples / (double)stats.examples, what);
}

Sampler *sampler_create(const Dataset *dataset, const SamplerOptions *options, Error *error)
{
    if (options->seq_len < PACKING_MIN_SEQ_LEN || options->seq_len > BATCH_MAX_SEQ_LEN) {
        error_write(error, ERROR_INPUT, "seq_len is %d; set it between %d and %d", options->seq_len,
                    PACKING_MIN_SEQ_LEN, BATCH_MAX_SEQ_LEN);
        return NULL;
    }
    const Vocab *vocab = dataset_vocab(dataset);
    Sampler *sampler = allocate(options, vocab_size(vocab), vocab_special_ids(vocab),
                                options->nsp && dataset_document_count(dataset) > 1);
    sampler->dataset = dataset;
    if (!row_table_open(&sampler->table, dataset, sampler->packing, options, error)) {
        sampler_destroy(sampler);
        return NULL;
    }
    /* Otherwise a pass that is shorter than a step would leave the last ranks nothing but padding. */
    if (options->single_pass && options->ranks > 1)
        sampler->options.batch_size =
            (int)min_i64(options->batch_size, max_i64(sampler->table.stats.rows, options->ranks));
    if (options->nsp)
        warn_of_missing_pairs(sampler);
    return sampler;
}

Sampler *sampler_create_synthetic(int32_t vocab_size, const SamplerOptions *options)
{
    const SpecialIds special = {0, 1 % vocab_size, 2 % vocab_size, 3 % vocab_size, 4 % vocab_size};
    Sampler *sampler = allocate(options, vocab_size, special, options->nsp && options->seq_len >= 5);
    const int64_t rows = INT32_MAX;
    sampler->table.most_pairs = sampler->packing.pairs;
    sampler->table.stats =
        (SamplerStats){rows, rows, rows * options->seq_len, sampler->packing.pairs ? rows : 0, options->seq_len};
    return sampler;
}

void sampler_destroy(Sampler *sampler)
{
    if (sampler)
        row_table_close(&sampler->table);
    free(sampler);
}

const SamplerOptions *sampler_options(const Sampler *sampler)
{
    return &sampler->options;
}

SamplerStats sampler_stats(const Sampler *sampler)
{
    return sampler->table.stats;
}

BatchShape sampler_shape(const Sampler *sampler, int rows)
{
    const SamplerOptions *options = &sampler->options;
    return (BatchShape){rows, options->seq_len, masking_capacity(&sampler->masking, options->seq_len),
                        options->nsp ? (int32_t)max_i64(sampler->table.most_pairs, 1) : 0};
}

Share sampler_share(const Sampler *sampler)
{
    const SamplerOptions *options = &sampler->options;
    const int ranks = (int)max_i64(options->ranks, 1), least = options->batch_size / ranks;
    const int longer = options->batch_size % ranks; /* the first so many shares */
    return (Share){options->rank * least + (int)min_i64(options->rank, longer), least + (options->rank < longer)};
}

int64_t sampler_shared_rows(const Sampler *sampler, int64_t rows)
{
    const Share share = sampler_share(sampler);
    const int batch_size = sampler->options.batch_size;
    return rows / batch_size * share.count + min_i64(max_i64(rows % batch_size - share.first, 0), share.count);
}

static RandomStream row_stream(const Sampler *sampler, const Row *row, RandomPurpose purpose)
{
    return random_stream(sampler->options.seed, purpose, (uint64_t)row->number, row->epoch);
}

/* Finds which row stands at `index` in a step's batch, and how many tokens it has. */
static bool place_row(const Sampler *sampler, int64_t step, int64_t index, Row *row, Error *error)
{
    const SamplerOptions *options = &sampler->options;
    const int64_t rows = sampler->table.stats.rows, position = (step - 1) * options->batch_size + index;
    row->number = position % rows;
    row->epoch = (uint32_t)(position / rows);
    row->run = (TokenRun){.boundaries = row->boundaries};
    if (index >= options->batch_size || (options->single_pass && position >= rows))
        return true;
    if (!sampler->dataset) {
        row->run.count = options->seq_len - 2 - sampler->packing.pairs;
        return true;
    }
    if (!options->single_pass)
        row->number = permutation_at(random_key(options->seed, RANDOM_ROW_ORDER), row->epoch, rows, row->number);
    return row_table_find(&sampler->table, row->number, &row->run, error);
}

static void invent_row(const Sampler *sampler, Row *row)
{
    const int count = (int)row->run.count;
    RandomStream stream = row_stream(sampler, row, RANDOM_SYNTHETIC_ROWS);
    row->plan.example_count = 1;
    row->plan.examples[0] = (Example){(uint16_t)count, sampler->packing.pairs};
    row->pairs[0] = (Pair){.split = count / 2, .label = (int)(random_u32(&stream) & 1)};
    for (int i = 0; row->run.ids && i < count; i++) {
        row->ids[i] = (int32_t)(random_u32(&stream) % (uint32_t)sampler->masking.vocab_size);
        row->boundaries[i] = BOUNDARY_WORD;
    }
}

/* Puts the stand-in's tokens in the place of the example's second segment. Its first boundary is the real one's. */
static bool swap_in(const Sampler *sampler, const TokenRun *example, Pair pair, Error *error)
{
    TokenRun run = {.first = pair.stand_in,
                    .count = example->count - pair.split,
                    .ids = example->ids + pair.split,
                    .boundaries = example->boundaries + pair.split};
    return dataset_read(sampler->dataset, &run, error);
}

/* Finds a placed row's examples and pairs, and its tokens too if the run has room for ids. */
static bool read_row(const Sampler *sampler, Row *row, Error *error)
{
    if (!sampler->dataset) {
        invent_row(sampler, row);
        return true;
    }
    TokenRun run = row->run;
    run.count = sampler->options.seq_len;
    if (!dataset_read(sampler->dataset, &run, error))
        return false;
    packing_plan_row(sampler->packing, run.first, dataset_token_count(sampler->dataset) - run.first, row->boundaries,
                     &row->plan);
    RandomStream stream = row_stream(sampler, row, RANDOM_PAIRS);
    for (int i = 0, at = 0, pairs = 0; i < row->plan.example_count; at += row->plan.examples[i++].length) {
        run.document += i > 0 && row->boundaries[at] == BOUNDARY_DOCUMENT;
        pairs += row->plan.examples[i].paired;
        if (row->plan.tokens != row->run.count || pairs > sampler->table.most_pairs)
            return block_file_damaged(&sampler->table.file, "it does not fit the shards", error);
        if (!row->plan.examples[i].paired)
            continue;
        const TokenRun example = {run.first + at, row->plan.examples[i].length, row->ids + at, row->boundaries + at,
                                  run.document};
        if (!pairing_draw(sampler->dataset, sampler->packing, &example, &stream, &row->pairs[i], error) ||
            (run.ids && row->pairs[i].label == 1 && !swap_in(sampler, &example, row->pairs[i], error)))
            return false;
    }
    return true;
}

static bool count_labels(const Sampler *sampler, Row *row, LabelCounts *counts, Error *error)
{
    RandomStream stream = row_stream(sampler, row, RANDOM_MASKS);
    counts->masks += masking_quota(&sampler->masking, (int)row->run.count, &stream);
    if (!sampler->packing.pairs || row->run.count == 0)
        return true;
    if (!read_row(sampler, row, error))
        return false;
    for (int i = 0; i < row->plan.example_count; i++)
        counts->pairs += row->plan.examples[i].paired && row->pairs[i].label != BATCH_SPARE;
    return true;
}

bool sampler_count_labels(const Sampler *sampler, int64_t step, LabelCounts *counts, Error *error)
{
    Row *row = memory_resize(NULL, 1, sizeof *row);
    const Share share = sampler_share(sampler);
    *counts = (LabelCounts){0, 0};
    bool ok = true;
    for (int index = share.first; ok && index < share.first + share.count; index++)
        ok = place_row(sampler, step, index, row, error) && count_labels(sampler, row, counts, error);
    free(row);
    return ok;
}

void sampler_weigh(BatchHeader *header, LabelCounts counts)
{
    header->mlm_weight = counts.masks ? (float)(1.0 / (double)counts.masks) : 0;
    header->nsp_weight = counts.pairs ? (float)(1.0 / (double)counts.pairs) : 0;
}

/* Writes [CLS] A [SEP], or [CLS] A [SEP] B [SEP], from `span.begin`, taking the row's next tokens. */
static void lay_example(const Sampler *sampler, Row *row, Span span, int split, const Batch *batch, int64_t row_start)
{
    int32_t *ids = batch->lookups[LOOKUP_WORD].keys + row_start, *types = batch->lookups[LOOKUP_TYPE].keys + row_start;
    const int separator = span.begin + 1 + split;
    Maskable *maskable = &row->maskable;
    for (int column = span.begin; column < span.end; column++) {
        batch->spans[row_start + column] = span;
        types[column] = column > separator;
        if (column == span.begin) {
            ids[column] = sampler->masking.special.cls;
        } else if (column == separator || column == span.end - 1) {
            ids[column] = sampler->masking.special.sep;
        } else {
            const int at = maskable->count++;
            ids[column] = row->ids[at];
            maskable->columns[at] = (uint16_t)column;
            maskable->starts_word[at] = column == span.begin + 1 || row->boundaries[at] != BOUNDARY_NONE;
        }
    }
}

static void lay_row(const Sampler *sampler, Row *row, const Batch *batch, int index)
{
    const int64_t row_start = (int64_t)index * batch->shape.seq_len;
    int64_t slot = batch_mlm_slots(batch->shape) + (int64_t)index * batch->shape.examples_per_row;
    Span span = {0, 0};
    row->maskable.count = 0;
    for (int i = 0; i < row->plan.example_count; i++) {
        const Example example = row->plan.examples[i];
        span = (Span){span.end, (uint16_t)(span.end + example_width(example))};
        lay_example(sampler, row, span, example.paired ? row->pairs[i].split : example.length, batch, row_start);
        if (example.paired && row->pairs[i].label != BATCH_SPARE) {
            batch->slot_tokens[slot] = (int32_t)(row_start + span.begin);
            batch->slot_labels[slot++] = row->pairs[i].label;
        }
    }
    RandomStream stream = row_stream(sampler, row, RANDOM_MASKS);
    masking_apply(&sampler->masking, &row->maskable, &stream, batch, index);
}

bool sampler_fill(const Sampler *sampler, BatchHeader header, const Batch *batch, Error *error)
{
    batch_clear(batch, sampler->masking.special.pad);
    *batch->header = header;
    Row *row = memory_resize(NULL, 1, sizeof *row);
    bool ok = true;
    for (int index = 0; ok && index < batch->shape.rows; index++) {
        ok = place_row(sampler, header.step, (int64_t)header.first_row + index, row, error);
        if (!ok || row->run.count == 0)
            continue;
        row->run.ids = row->ids;
        ok = read_row(sampler, row, error);
        if (ok)
            lay_row(sampler, row, batch, index);
    }
    free(row);
    if (ok)
        batch_finish(batch);
    return ok;
}
