/* pipeline.c: passages are collected in a buffer, divided into tasks of about 64 KB. There are two buffers: while the
 * threads tokenize one, one thread writes the other. */
#include "data/store/pipeline.h"

#include <stdlib.h>

#include "data/input/sentences.h"
#include "tokenizer/tokenizer.h"
#include "util/memory.h"
#include "util/pool.h"

enum {
    TASK_BYTES = 64 << 10,
    BUFFER_TASKS = 64,
    BUFFER_BYTES = BUFFER_TASKS * TASK_BYTES,
    BUFFER_PASSAGES = 1 << 17,
};

typedef struct {
    Passage passage;
    int64_t tokens, invalid_bytes;
} Item;

/* A token takes at least a byte of text, so a task's tokens fit at the offset of its text. */
typedef struct {
    int64_t first_item, end_item, offset;
} Task;

typedef struct {
    const char *file;
    int64_t invalid_bytes;
} Loss;

typedef struct {
    char text[BUFFER_BYTES];
    int32_t ids[BUFFER_BYTES];
    uint8_t boundaries[BUFFER_BYTES];
    Item items[BUFFER_PASSAGES];
    Task tasks[BUFFER_TASKS + 1];
    int64_t text_bytes, item_count, task_count;
} Buffer;

struct Pipeline {
    const Vocab *vocab;
    Tokenizer *tokenizer;
    uint8_t *id_boundaries; /* by id: BOUNDARY_NONE for a token that continues a word, else BOUNDARY_WORD */
    CorpusWriter *writer;
    Pool *pool;
    Buffer *filling, *tokenized;

    /* Used only by the thread that is writing. */
    Boundary pending; /* carried past passages that have no token */
    int64_t empty_documents;
    Loss *losses; /* one for each file that has any */
    int64_t loss_count;
    Error write_error;
};

Pipeline *pipeline_create(const Vocab *vocab, CorpusWriter *writer, int threads)
{
    Pipeline *pipeline = memory_allocate(1, sizeof *pipeline);
    *pipeline =
        (Pipeline){.vocab = vocab,
                   .tokenizer = tokenizer_create(vocab),
                   .id_boundaries = memory_allocate(vocab_size(vocab), 1),
                   .writer = writer,
                   .pool = pool_create((int)min_i64(threads > 0 ? threads : pool_available_threads(), BUFFER_TASKS)),
                   .filling = memory_allocate(1, sizeof(Buffer)),
                   .tokenized = memory_allocate(1, sizeof(Buffer))};
    for (int32_t id = 0; id < vocab_size(vocab); id++)
        pipeline->id_boundaries[id] = vocab_continues_word(vocab, id) ? BOUNDARY_NONE : BOUNDARY_WORD;
    return pipeline;
}

void pipeline_destroy(Pipeline *pipeline)
{
    pool_destroy(pipeline->pool);
    tokenizer_destroy(pipeline->tokenizer);
    free(pipeline->id_boundaries);
    free(pipeline->losses);
    free(pipeline->filling);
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

static void tokenize_task(const Pipeline *pipeline, Buffer *buffer, const Task *task)
{
    int64_t at = task->offset;
    for (Item *item = buffer->items + task->first_item; item < buffer->items + task->end_item; at += item++->tokens)
        item->tokens =
            tokenize_passage(pipeline, item->passage, buffer->ids + at, buffer->boundaries + at, &item->invalid_bytes);
}

static void add_loss(Pipeline *pipeline, const Item *item)
{
    if (pipeline->loss_count == 0 || pipeline->losses[pipeline->loss_count - 1].file != item->passage.file) {
        pipeline->losses = memory_resize(pipeline->losses, pipeline->loss_count + 1, sizeof *pipeline->losses);
        pipeline->losses[pipeline->loss_count++] = (Loss){item->passage.file, 0};
    }
    pipeline->losses[pipeline->loss_count - 1].invalid_bytes += item->invalid_bytes;
}

static bool write_task(Pipeline *pipeline, Buffer *buffer, const Task *task)
{
    int64_t at = task->offset;
    for (const Item *item = buffer->items + task->first_item; item < buffer->items + task->end_item;
         at += item++->tokens) {
        pipeline->empty_documents +=
            item->passage.boundary == BOUNDARY_DOCUMENT && pipeline->pending == BOUNDARY_DOCUMENT;
        pipeline->pending = (Boundary)max_i64(pipeline->pending, item->passage.boundary);
        if (item->tokens > 0) {
            buffer->boundaries[at] = (uint8_t)pipeline->pending;
            pipeline->pending = BOUNDARY_NONE;
        }
        if (item->invalid_bytes > 0)
            add_loss(pipeline, item);
    }
    return corpus_writer_append(pipeline->writer, buffer->ids + task->offset, buffer->boundaries + task->offset,
                                at - task->offset, &pipeline->write_error);
}

static void run_task(void *context, int64_t task, int thread)
{
    (void)thread;
    Pipeline *pipeline = context;
    if (task > 0) {
        tokenize_task(pipeline, pipeline->filling, &pipeline->filling->tasks[task - 1]);
        return;
    }
    Buffer *buffer = pipeline->tokenized;
    for (int64_t i = 0; i < buffer->task_count && write_task(pipeline, buffer, &buffer->tasks[i]);)
        i++;
    buffer->text_bytes = buffer->item_count = buffer->task_count = 0;
}

static bool advance(Pipeline *pipeline, Error *error)
{
    pool_run(pipeline->pool, 1 + pipeline->filling->task_count, run_task, pipeline);
    Buffer *written = pipeline->tokenized;
    pipeline->tokenized = pipeline->filling;
    pipeline->filling = written;
    if (pipeline->write_error.kind)
        *error = pipeline->write_error;
    return !pipeline->write_error.kind;
}

static bool drain(Pipeline *pipeline, Error *error)
{
    while (pipeline->filling->task_count > 0 || pipeline->tokenized->task_count > 0)
        if (!advance(pipeline, error))
            return false;
    pipeline->empty_documents += pipeline->pending == BOUNDARY_DOCUMENT;
    pipeline->pending = BOUNDARY_NONE;
    return true;
}

static bool take_text(void *context, Passage passage, Error *error)
{
    Pipeline *pipeline = context;
    Buffer *buffer = pipeline->filling;
    if (passage.text.length > 0 && !vocab_check_reads_text(pipeline->vocab, error))
        return false;
    if ((buffer->text_bytes + passage.text.length > BUFFER_BYTES || buffer->item_count == BUFFER_PASSAGES) &&
        !advance(pipeline, error))
        return false;
    buffer = pipeline->filling;
    if (buffer->task_count == 0 || buffer->text_bytes - buffer->tasks[buffer->task_count - 1].offset >= TASK_BYTES)
        buffer->tasks[buffer->task_count++] = (Task){.first_item = buffer->item_count, .offset = buffer->text_bytes};
    passage.text.bytes = memcpy(buffer->text + buffer->text_bytes, passage.text.bytes, (size_t)passage.text.length);
    buffer->text_bytes += passage.text.length;
    buffer->items[buffer->item_count++] = (Item){.passage = passage};
    buffer->tasks[buffer->task_count - 1].end_item = buffer->item_count;
    return true;
}

static bool take_ids(void *context, const int32_t *ids, const uint8_t *boundaries, int64_t count, Error *error)
{
    Pipeline *pipeline = context;
    return drain(pipeline, error) && corpus_writer_append(pipeline->writer, ids, boundaries, count, error);
}

Sink pipeline_sink(Pipeline *pipeline, bool takes_ids)
{
    return (Sink){.context = pipeline,
                  .take_text = take_text,
                  .split = tokenizer_splitter(pipeline->tokenizer),
                  .take_ids = takes_ids ? take_ids : NULL,
                  .vocab = takes_ids ? pipeline->vocab : NULL,
                  .reports_invalid_bytes = true};
}

bool pipeline_finish(Pipeline *pipeline, const ReadOptions *options, ReadCounts *counts, Error *error)
{
    const bool ok = drain(pipeline, error);
    for (int64_t i = 0; i < pipeline->loss_count; i++)
        reader_warn_invalid(options, pipeline->losses[i].file, pipeline->losses[i].invalid_bytes, counts);
    counts->empty_documents += pipeline->empty_documents;
    return ok;
}
