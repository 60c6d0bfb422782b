/* sampler.h: the rows of any step, as a pure function of (data, options, step). Safe to share between threads. */
#ifndef PRETRAIN_DATA_SAMPLER_H
#define PRETRAIN_DATA_SAMPLER_H

#include "data/dataset.h"
#include "kernels/batch.h"

typedef struct Sampler Sampler;

typedef struct {
    int seq_len, batch_size;
    double mask_prob;
    bool whole_word_mask, nsp;
    uint64_t seed;
    /* For evaluation: every row once, in order, and nothing but padding after the last. */
    bool single_pass;
    const char *cache_folder; /* for the row table, if it cannot lie beside the shards */
    bool leave_shards_alone;  /* as if it could not */
} SamplerOptions;

typedef struct {
    int64_t rows, examples;  /* of an epoch */
    int64_t tokens;          /* of an epoch, with [CLS] and [SEP] and without padding */
    int64_t paired_examples; /* those with two segments; each has an NSP label unless no other document can match it */
    int longest_example;
} SamplerStats;

/* The dataset must outlive the sampler. */
Sampler *sampler_create(const Dataset *dataset, const SamplerOptions *options, Error *error);
/* Endless full rows of random ids, an example each, for benchmarks. */
Sampler *sampler_create_synthetic(int32_t vocab_size, const SamplerOptions *options);
/* Accepts NULL. */
void sampler_destroy(Sampler *sampler);

const SamplerOptions *sampler_options(const Sampler *sampler);
SamplerStats sampler_stats(const Sampler *sampler);
/* The shape of a micro-batch of `rows` rows. */
BatchShape sampler_shape(const Sampler *sampler, int rows);

/* The header of the first micro-batch of `step` (from 1). Its label counts come from lengths alone. Fails on a damaged
 * shard. */
bool sampler_plan_step(const Sampler *sampler, int64_t step, BatchHeader *header, Error *error);
/* The same for a caller that goes on to fill the whole step, which reports any damage. */
BatchHeader sampler_header(const Sampler *sampler, int64_t step);
/* Builds and finishes the micro-batch that `header` places. Fails on a damaged shard. */
bool sampler_fill(const Sampler *sampler, BatchHeader header, const Batch *batch, Error *error);

#endif
