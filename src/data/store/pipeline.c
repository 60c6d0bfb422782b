/* pipeline.c: passages are collected in a buffer, divided into tasks of about 64 KB. There are two buffers: while the
 * threads tokenize one, one thread writes the other.
 *
 * The tokenizer is given a span at a time: a whole document, or a part of a long one that ends where the tokenizer
 * allows a cut. Where its passages and sentences start is found from marks in that text. */
#include "data/store/pipeline.h"

#include <stdlib.h>

#include "data/input/sentences.h"
#include "tokenizer/tokenizer.h"
#include "util/log.h"
#include "util/memory.h"
#include "util/pool.h"

enum {
    TASK_BYTES = 64 << 10,
    BUFFER_TASKS = 64,
    BUFFER_BYTES = BUFFER_TASKS * TASK_BYTES,
    BUFFER_PASSAGES = 1 << 17,
    BYTES_BETWEEN_CUT_TRIALS = 4 << 10,
    /* The last span may start in a buffer that is almost full, and the passage after it is copied in to try a cut. */
    BUFFER_CAPACITY = BUFFER_BYTES + TOKENIZER_LONGEST_TEXT + 2 * (READER_MAX_PASSAGE_BYTES + 1),
};

_Static_assert(BOUNDARY_NONE == 0 && BOUNDARY_WORD == 1, "a task's starts_word become its boundaries");

/* A passage in a buffer. */
typedef struct {
    int32_t start, end; /* in the buffer's text, with any space that joins it to the one before */
    Boundary boundary;
    bool one_sentence, is_joined, starts_span;
    const char *file;
    int32_t tokens, invalid_bytes; /* the second are counted at the start of their span */
} Item;

typedef struct {
    int64_t first_item, end_item;
    Tokens tokens;
} Task;

typedef struct {
    const char *file;
    int64_t invalid_bytes;
} Loss;

typedef struct {
    char text[BUFFER_CAPACITY];
    Item *items;
    Task tasks[BUFFER_TASKS + 1];
    int64_t text_bytes, item_count, item_capacity, task_count;
} Buffer;

/* What one thread tokenizes with. */
typedef struct {
    Tokenizer *tokenizer;
    int64_t *marks;
    bool *starts_item; /* by mark; any other starts a sentence */
    int64_t mark_count, mark_capacity;
} Worker;

struct Pipeline {
    const Vocab *vocab;
    CorpusWriter *writer;
    Pool *pool;
    Worker *workers; /* by thread; they have no tokenizers until there is text */
    Buffer *filling, *tokenized;
    int64_t span_start, next_cut_trial; /* in the text of `filling` */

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
                   .writer = writer,
                   .pool = pool_create((int)min_i64(threads > 0 ? threads : pool_available_threads(), BUFFER_TASKS)),
                   .filling = memory_allocate(1, sizeof(Buffer)),
                   .tokenized = memory_allocate(1, sizeof(Buffer))};
    pipeline->workers = memory_allocate(pool_threads(pipeline->pool), sizeof *pipeline->workers);
    return pipeline;
}

static void free_buffer(Buffer *buffer)
{
    for (int i = 0; i < COUNT_OF(buffer->tasks); i++)
        tokens_free(&buffer->tasks[i].tokens);
    free(buffer->items);
    free(buffer);
}

void pipeline_destroy(Pipeline *pipeline)
{
    for (int i = pool_threads(pipeline->pool) - 1; i >= 0; i--) {
        tokenizer_destroy(pipeline->workers[i].tokenizer);
        free(pipeline->workers[i].marks);
        free(pipeline->workers[i].starts_item);
    }
    pool_destroy(pipeline->pool);
    free(pipeline->workers);
    free(pipeline->losses);
    free_buffer(pipeline->filling);
    free_buffer(pipeline->tokenized);
    free(pipeline);
}

static bool create_tokenizers(Pipeline *pipeline, Error *error)
{
    if (!vocab_check_reads_text(pipeline->vocab, error))
        return false;
    Worker *workers = pipeline->workers;
    workers[0].tokenizer = tokenizer_create(pipeline->vocab, SPECIALS_AS_TEXT);
    for (int i = 1; i < pool_threads(pipeline->pool); i++)
        workers[i].tokenizer = tokenizer_share(workers[0].tokenizer);
    return true;
}

static void add_mark(Worker *worker, int64_t offset, bool starts_item)
{
    if (worker->mark_count == worker->mark_capacity) {
        worker->mark_capacity = 2 * worker->mark_capacity + 1;
        worker->marks = memory_resize(worker->marks, worker->mark_capacity, sizeof *worker->marks);
        worker->starts_item = memory_resize(worker->starts_item, worker->mark_capacity, sizeof *worker->starts_item);
    }
    worker->marks[worker->mark_count] = offset;
    worker->starts_item[worker->mark_count++] = starts_item;
}

/* The whitespace between two sentences goes to the second, since its first token may hold some. */
static void mark_item(Worker *worker, Text span, int64_t span_start, const Item *item)
{
    const int64_t end = item->end - span_start;
    add_mark(worker, item->start - span_start, true);
    for (int64_t at = item->start - span_start + item->is_joined, length; !item->one_sentence && at < end;
         at += length) {
        length = sentence_length((Text){span.bytes + at, end - at});
        if (at + length < end)
            add_mark(worker, at + text_trim_end((Text){span.bytes + at, length}).length, false);
    }
}

static void tokenize_span(Worker *worker, const char *text, Item *first, Item *end, Tokens *tokens)
{
    const Text span = {text + first->start, end[-1].end - first->start};
    if (span.length == 0)
        return;
    worker->mark_count = 0;
    for (const Item *item = first; item < end; item++)
        mark_item(worker, span, first->start, item);
    tokens->invalid_bytes = 0;
    tokenizer_encode_marked(worker->tokenizer, span, worker->marks, worker->mark_count, tokens);
    first->invalid_bytes = (int32_t)tokens->invalid_bytes;
    /* The marks are now tokens, and are walked backwards so that each item's end is known. */
    Item *item = end;
    for (int64_t i = worker->mark_count - 1, item_end = tokens->count; i >= 0; i--) {
        const int64_t token = worker->marks[i];
        if (worker->starts_item[i]) {
            (--item)->tokens = (int32_t)(item_end - token);
            item_end = token;
        } else if (token < item_end) {
            tokens->starts_word[token] = BOUNDARY_SENTENCE;
        }
    }
}

/* It works on copies, since neighbouring tasks and workers share cache lines. */
static void tokenize_task(Worker *shared_worker, Buffer *buffer, Task *task)
{
    Worker worker = *shared_worker;
    Tokens tokens = task->tokens;
    Item *const task_end = buffer->items + task->end_item;
    for (Item *first = buffer->items + task->first_item, *end; first < task_end; first = end) {
        for (end = first + 1; end < task_end && !end->starts_span;)
            end++;
        tokenize_span(&worker, buffer->text, first, end, &tokens);
    }
    task->tokens = tokens;
    *shared_worker = worker;
}

static void add_loss(Pipeline *pipeline, const Item *item)
{
    if (pipeline->loss_count == 0 || pipeline->losses[pipeline->loss_count - 1].file != item->file) {
        pipeline->losses = memory_resize(pipeline->losses, pipeline->loss_count + 1, sizeof *pipeline->losses);
        pipeline->losses[pipeline->loss_count++] = (Loss){item->file, 0};
    }
    pipeline->losses[pipeline->loss_count - 1].invalid_bytes += item->invalid_bytes;
}

static bool write_task(Pipeline *pipeline, const Buffer *buffer, Task *task)
{
    uint8_t *boundaries = task->tokens.starts_word;
    int64_t at = 0;
    for (const Item *item = buffer->items + task->first_item; item < buffer->items + task->end_item;
         at += item++->tokens) {
        pipeline->empty_documents += item->boundary == BOUNDARY_DOCUMENT && pipeline->pending == BOUNDARY_DOCUMENT;
        pipeline->pending = (Boundary)max_i64(pipeline->pending, item->boundary);
        if (item->tokens > 0) {
            boundaries[at] = (uint8_t)pipeline->pending;
            pipeline->pending = BOUNDARY_NONE;
        }
        if (item->invalid_bytes > 0)
            add_loss(pipeline, item);
    }
    const bool ok = corpus_writer_append(pipeline->writer, task->tokens.ids, boundaries, at, &pipeline->write_error);
    task->tokens.count = 0;
    /* Otherwise every task would in time keep the memory of the longest span. */
    if (at > 2 * (int64_t)TASK_BYTES) {
        tokens_free(&task->tokens);
        task->tokens = (Tokens){0};
    }
    return ok;
}

static void run_task(void *context, int64_t task, int thread)
{
    Pipeline *pipeline = context;
    if (task > 0) {
        tokenize_task(&pipeline->workers[thread], pipeline->filling, &pipeline->filling->tasks[task - 1]);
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

/* Writes the passage after the buffer's text, without adding it yet. */
static Item copy_passage(Buffer *buffer, Passage passage, bool is_joined)
{
    char *end = buffer->text + buffer->text_bytes;
    *end = ' ';
    end = mempcpy(end + is_joined, passage.text.bytes, (size_t)passage.text.length);
    return (Item){.start = (int32_t)buffer->text_bytes,
                  .end = (int32_t)(end - buffer->text),
                  .boundary = passage.boundary,
                  .one_sentence = passage.one_sentence,
                  .is_joined = is_joined,
                  .file = passage.file};
}

static bool should_cut_before(Pipeline *pipeline, const Item *item)
{
    const Text text = {pipeline->filling->text + pipeline->span_start, item->end - pipeline->span_start};
    const int64_t span_bytes = item->start - pipeline->span_start;
    if (item->start < pipeline->next_cut_trial && span_bytes < TOKENIZER_LONGEST_TEXT)
        return false;
    pipeline->next_cut_trial = item->start + BYTES_BETWEEN_CUT_TRIALS;
    if (tokenizer_can_cut(pipeline->workers[0].tokenizer, text, span_bytes))
        return true;
    if (span_bytes >= TOKENIZER_LONGEST_TEXT)
        log_warning_once("%s: a document has over %d MiB that this tokenizer cannot take in parts, so it is cut there "
                         "anyway, which may change a token or two; split such documents to avoid that",
                         item->file, TOKENIZER_LONGEST_TEXT >> 20);
    return span_bytes >= TOKENIZER_LONGEST_TEXT;
}

static void add_item(Pipeline *pipeline, Item item)
{
    Buffer *buffer = pipeline->filling;
    if (item.starts_span) {
        const Task *last = buffer->task_count > 0 ? &buffer->tasks[buffer->task_count - 1] : NULL;
        if (!last || item.start - buffer->items[last->first_item].start >= TASK_BYTES)
            buffer->tasks[buffer->task_count++].first_item = buffer->item_count;
        pipeline->span_start = item.start;
        pipeline->next_cut_trial = item.start + TASK_BYTES / 2;
    }
    if (buffer->item_count == buffer->item_capacity) {
        buffer->item_capacity = 2 * buffer->item_capacity + 1;
        buffer->items = memory_resize(buffer->items, buffer->item_capacity, sizeof *buffer->items);
    }
    buffer->items[buffer->item_count++] = item;
    buffer->text_bytes = item.end;
    buffer->tasks[buffer->task_count - 1].end_item = buffer->item_count;
}

static bool take_text(void *context, Passage passage, Error *error)
{
    Pipeline *pipeline = context;
    const bool starts_document = passage.boundary == BOUNDARY_DOCUMENT;
    if (passage.text.length == 0 && !starts_document)
        return true;
    if (passage.text.length > 0 && !pipeline->workers[0].tokenizer && !create_tokenizers(pipeline, error))
        return false;
    const Buffer *buffer = pipeline->filling;
    const bool has_text = buffer->text_bytes > pipeline->span_start;
    Item item = copy_passage(pipeline->filling, passage, has_text && passage_follows_space(passage));
    const bool starts_span = starts_document || buffer->item_count == 0 || should_cut_before(pipeline, &item);
    if (starts_span && (item.end > BUFFER_BYTES || buffer->item_count >= BUFFER_PASSAGES)) {
        if (!advance(pipeline, error))
            return false;
        item = copy_passage(pipeline->filling, passage, item.is_joined);
    }
    item.starts_span = starts_span;
    add_item(pipeline, item);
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
                  .split = tokenizer_splitter(pipeline->vocab),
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
