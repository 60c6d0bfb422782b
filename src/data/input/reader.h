/* reader.h: from input files of any layout to a stream of text, or of ids, with its boundaries. */
#ifndef PRETRAIN_DATA_INPUT_READER_H
#define PRETRAIN_DATA_INPUT_READER_H

#include "data/input/boundary.h"
#include "data/input/inputs.h"
#include "tokenizer/vocab.h"
#include "util/text.h"

typedef enum {
    LAYOUT_AUTO,
    LAYOUT_SENTENCES,
    LAYOUT_PARAGRAPHS,
    LAYOUT_WIKITEXT,
    LAYOUT_PROSE,
    LAYOUT_DOCUMENTS,
    LAYOUT_JSONL,
    LAYOUT_CSV,
    LAYOUT_TSV,
    LAYOUT_NPY,
    LAYOUT_UINT16,
    LAYOUT_UINT32,
    LAYOUT_TFRECORD,
    LAYOUT_COUNT,
} Layout;

/* As --layout takes them, and ended by NULL. */
extern const char *const layout_names[LAYOUT_COUNT + 1];

enum { READER_MAX_PASSAGE_BYTES = 64 << 10, READER_MAX_RECORD_BYTES = 64 << 20 };

/* Zeroed options are the defaults. */
typedef struct {
    Layout layout;
    const char *field;  /* a JSON field, or a column's name or number */
    bool has_separator; /* without it, [SEP] ends a document in a flat file of ids */
    int32_t separator;
    bool skip_bad_records;
    bool quiet; /* for a first pass of two */
} ReadOptions;

/* At most READER_MAX_PASSAGE_BYTES, with no word cut in two. It may be empty. */
typedef struct {
    Text text;
    Boundary boundary; /* at its first token */
    bool one_sentence; /* otherwise sentences are still to be found in it */
} Passage;

typedef struct {
    void *context;
    bool (*take_text)(void *context, Passage passage, Error *error);
    TextSplitter *split; /* for text that is too long for one passage */
    /* Both are NULL if ids are to be refused. The ids are within the vocabulary, and none is special but [UNK]. */
    bool (*take_ids)(void *context, const int32_t *ids, const uint8_t *boundaries, int64_t count, Error *error);
    const Vocab *vocab;
} Sink;

typedef struct {
    int64_t stored_bytes;
    int64_t invalid_bytes;   /* in UTF-16; invalid UTF-8 is passed on */
    int64_t bad_records;     /* skipped */
    int64_t special_ids;     /* taken out of tokenized data */
    int64_t masked_ids;      /* [MASK] with no record of what it hid, also taken out */
    int64_t empty_documents; /* of tokenized data */
} ReadCounts;

/* Reads each file in turn, saying what layout it found, under a progress bar named `label`. */
bool reader_run(const Inputs *inputs, const ReadOptions *options, const Sink *sink, const char *label,
                ReadCounts *counts, Error *error);

/* Is false, with the error for inputs that hold no token. */
bool reader_found_nothing(const Inputs *inputs, Error *error);

#endif
