/* pipeline.h: a reader's sink that tokenizes on all threads and hands the tokens to a writer in their order. Its memory
 * is bounded, and its output does not depend on the number of threads. */
#ifndef PRETRAIN_DATA_STORE_PIPELINE_H
#define PRETRAIN_DATA_STORE_PIPELINE_H

#include "data/input/reader.h"
#include "data/store/corpus_writer.h"

typedef struct Pipeline Pipeline;

/* `threads` of 0 is all available. */
Pipeline *pipeline_create(const Vocab *vocab, CorpusWriter *writer, int threads);
void pipeline_destroy(Pipeline *pipeline);

/* Token ids make sense only with the vocabulary that made them, so a newly trained one takes none. */
Sink pipeline_sink(Pipeline *pipeline, bool takes_ids);
/* Writes the remaining tokens, names the files that lost bytes, and adds those and the empty documents to `counts`. */
bool pipeline_finish(Pipeline *pipeline, const ReadOptions *options, ReadCounts *counts, Error *error);

#endif
