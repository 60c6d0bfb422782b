/* corpus_writer.h: writes a token stream as a folder of shards, splits off held-out documents, and collects statistics.
 */
#ifndef PRETRAIN_DATA_STORE_CORPUS_WRITER_H
#define PRETRAIN_DATA_STORE_CORPUS_WRITER_H

#include "tokenizer/vocab.h"

typedef struct {
    int64_t documents, sentences, words, tokens, unknown_tokens; /* including those held out */
    int64_t held_documents, held_tokens;
    int64_t shortest, median, longest; /* document, in tokens; the median is within 1% */
    int shards;
} CorpusCounts;

typedef struct {
    const char *folder; /* exists and is empty */
    const Vocab *vocab;
    double holdout; /* the share of documents, at most a half */
    uint64_t source_stamp;
    int64_t shard_tokens; /* 0 is the default */
} CorpusWriterOptions;

typedef struct CorpusWriter CorpusWriter;

CorpusWriter *corpus_writer_create(const CorpusWriterOptions *options);
/* Accepts NULL. */
void corpus_writer_destroy(CorpusWriter *writer);

/* The stream's first token must begin a document. */
bool corpus_writer_append(CorpusWriter *writer, const int32_t *ids, const uint8_t *boundaries, int64_t count,
                          Error *error);
/* Writes nothing if there was no token. */
bool corpus_writer_finish(CorpusWriter *writer, CorpusCounts *counts, Error *error);

#endif
