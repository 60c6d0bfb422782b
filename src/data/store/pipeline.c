/* pipeline.c: passages are gathered into a load, in tasks of some 64 KB. While the threads tokenize one load, one of
 * them first writes the load before it. */
#include "data/store/pipeline.h"

#include <stdlib.h>

#include "data/input/sentences.h"
#include "tokenizer/tokenizer.h"
#include "util/memory.h"
#include "util/pool.h"

enum {
    TASK_BYTES = 64 << 10,
    LOAD_TASKS = 64,
    LOAD_BYTES = LOAD_TASKS * TASK_BYTES,
    LOAD_PASSAGES = 1 << 17,
};

typedef struct {
    Passage passage;
    int64_t tokens;
} Item;

/* A token takes at least a byte of text, so a task's tokens fit at the offset where its text lies. */
typedef struct {
    int64_t first_item, end_item, offset;
    int64_t invalid_bytes;
} Task;

typedef struct {
    char text[LOAD_BYTES];
    int32_t ids[LOAD_BYTES];
    uint8_t boundaries[LOAD_BYTES];
    Item items[LOAD_PASSAGES];
    Task tasks[LOAD_TASKS + 1];
    int64_t text_bytes, item_count, task_count;
} Load;

struct Pipeline {
    const Vocab *vocab;
    Tokenizer *tokenizer;
    uint8_t *id_boundaries; /* by id: BOUNDARY_NONE for a token that continues a word, else BOUNDARY_WORD */
    CorpusWriter *writer;
    Pool *pool;
    Load *gathering, *tokenized;

    /* Touched only by whoever is writing. */
    Boundary pending; /* carried over passages without a token */
    int64_t invalid_bytes, empty_documents;
    Error fault;
};

Pipeline *pipeline_create(const Vocab *vocab, CorpusWriter *writer, int threads)
{
    Pipeline *pipeline = memory_allocate(1, sizeof *pipeline);
    *pipeline =
        (Pipeline){.vocab = vocab,
                   .tokenizer = tokenizer_create(vocab),
                   .id_boundaries = memory_allocate(vocab_size(vocab), 1),
                   .writer = writer,
                   .pool = pool_create((int)min_i64(threads > 0 ? threads : pool_available_threads(), LOAD_TASKS)),
                   .gathering = memory_allocate(1, sizeof(Load)),
                   .tokenized = memory_allocate(1, sizeof(Load))};
    for (int32_t id = 0; id < vocab_size(vocab); id++)
        pipeline->id_boundaries[id] = vocab_continues_word(vocab, id) ? BOUNDARY_NONE : BOUNDARY_WORD;
    return pipeline;
}

void pipeline_destroy(Pipeline *pipeline)
{
    pool_destroy(pipeline->pool);
    tokenizer_destroy(pipeline->tokenizer);
    free(pipeline->id_boundaries);
    free(pipeline->gathering);
    free(pipeline->tokenized);
    free(pipeline);
}

static int64_t tokenize_passage(const Pipeline *pipeline, Passage passage, int32_t *ids, uint8_t *boundaries,
                                int64_t *invalid_bytes)
{
    int64_t count = 0;
    for (Text rest = passage.text; rest.length > 0;) {
        const Text sentence = {rest.bytes, passage.one_sentence ? rest.length : sentence_length(rest)};
        const int64_t start = count;
        count += tokenizer_encode(pipeline->tokenizer, sentence, ids + start, invalid_bytes);
        for (int64_t i = start; i < count; i++)
            boundaries[i] = pipeline->id_boundaries[ids[i]];
        if (start > 0 && count > start)
            boundaries[start] = BOUNDARY_SENTENCE;
        rest = text_from(rest, sentence.length);
    }
    return count;
}

static void tokenize_task(const Pipeline *pipeline, Load *load, Task *task)
{
    int64_t invalid_bytes = 0; /* local, since neighbouring tasks share a cache line */
    for (int64_t i = task->first_item, at = task->offset; i < task->end_item; at += load->items[i++].tokens)
        load->items[i].tokens =
            tokenize_passage(pipeline, load->items[i].passage, load->ids + at, load->boundaries + at, &invalid_bytes);
    task->invalid_bytes = invalid_bytes;
}

static bool write_task(Pipeline *pipeline, Load *load, const Task *task)
{
    int64_t at = task->offset;
    for (const Item *item = load->items + task->first_item; item < load->items + task->end_item; at += item++->tokens) {
        pipeline->empty_documents +=
            item->passage.boundary == BOUNDARY_DOCUMENT && pipeline->pending == BOUNDARY_DOCUMENT;
        pipeline->pending = (Boundary)max_i64(pipeline->pending, item->passage.boundary);
        if (item->tokens > 0) {
            load->boundaries[at] = (uint8_t)pipeline->pending;
            pipeline->pending = BOUNDARY_NONE;
        }
    }
    pipeline->invalid_bytes += task->invalid_bytes;
    return corpus_writer_append(pipeline->writer, load->ids + task->offset, load->boundaries + task->offset,
                                at - task->offset, &pipeline->fault);
}

static void run_task(void *context, int64_t task, int thread)
{
    (void)thread;
    Pipeline *pipeline = context;
    if (task > 0) {
        tokenize_task(pipeline, pipeline->gathering, &pipeline->gathering->tasks[task - 1]);
        return;
    }
    Load *load = pipeline->tokenized;
    for (int64_t i = 0; i < load->task_count && write_task(pipeline, load, &load->tasks[i]);)
        i++;
    load->text_bytes = load->item_count = load->task_count = 0;
}

static bool advance(Pipeline *pipeline, Error *error)
{
    pool_run(pipeline->pool, 1 + pipeline->gathering->task_count, run_task, pipeline);
    Load *written = pipeline->tokenized;
    pipeline->tokenized = pipeline->gathering;
    pipeline->gathering = written;
    if (pipeline->fault.kind)
        *error = pipeline->fault;
    return !pipeline->fault.kind;
}

static bool drain(Pipeline *pipeline, Error *error)
{
    while (pipeline->gathering->task_count > 0 || pipeline->tokenized->task_count > 0)
        if (!advance(pipeline, error))
            return false;
    pipeline->empty_documents += pipeline->pending == BOUNDARY_DOCUMENT;
    pipeline->pending = BOUNDARY_NONE;
    return true;
}

static bool take_text(void *context, Passage passage, Error *error)
{
    Pipeline *pipeline = context;
    Load *load = pipeline->gathering;
    if (passage.text.length > 0 && !vocab_check_reads_text(pipeline->vocab, error))
        return false;
    if ((load->text_bytes + passage.text.length > LOAD_BYTES || load->item_count == LOAD_PASSAGES) &&
        !advance(pipeline, error))
        return false;
    load = pipeline->gathering;
    if (load->task_count == 0 || load->text_bytes - load->tasks[load->task_count - 1].offset >= TASK_BYTES)
        load->tasks[load->task_count++] = (Task){.first_item = load->item_count, .offset = load->text_bytes};
    passage.text.bytes = memcpy(load->text + load->text_bytes, passage.text.bytes, (size_t)passage.text.length);
    load->text_bytes += passage.text.length;
    load->items[load->item_count++].passage = passage;
    load->tasks[load->task_count - 1].end_item = load->item_count;
    return true;
}

static bool take_ids(void *context, const int32_t *ids, const uint8_t *boundaries, int64_t count, Error *error)
{
    Pipeline *pipeline = context;
    return drain(pipeline, error) && corpus_writer_append(pipeline->writer, ids, boundaries, count, error);
}

Sink pipeline_sink(Pipeline *pipeline)
{
    return (Sink){pipeline, take_text, tokenizer_splitter(pipeline->tokenizer), take_ids, pipeline->vocab};
}

bool pipeline_finish(Pipeline *pipeline, ReadCounts *counts, Error *error)
{
    const bool ok = drain(pipeline, error);
    counts->invalid_bytes += pipeline->invalid_bytes;
    counts->empty_documents += pipeline->empty_documents;
    return ok;
}
