/* pipeline.h: a reader's sink that tokenizes on all threads and hands the tokens to a writer in their order. Its memory
 * is fixed, and its output does not depend on the number of threads. */
#ifndef PRETRAIN_DATA_STORE_PIPELINE_H
#define PRETRAIN_DATA_STORE_PIPELINE_H

#include "data/input/reader.h"
#include "data/store/corpus_writer.h"

typedef struct Pipeline Pipeline;

/* `threads` of 0 is all available. */
Pipeline *pipeline_create(const Vocab *vocab, CorpusWriter *writer, int threads);
void pipeline_destroy(Pipeline *pipeline);

Sink pipeline_sink(Pipeline *pipeline);
/* Writes the remaining tokens, and adds the invalid bytes and empty documents that it found to `counts`. */
bool pipeline_finish(Pipeline *pipeline, ReadCounts *counts, Error *error);

#endif
