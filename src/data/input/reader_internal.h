/* reader_internal.h: what the readers of the several layouts share while one file is read. */
#ifndef PRETRAIN_DATA_INPUT_READER_INTERNAL_H
#define PRETRAIN_DATA_INPUT_READER_INTERNAL_H

#include "data/input/reader.h"
#include "formats/source.h"
#include "util/meter.h"

enum { READING_ID_BUFFER = 4096 };

typedef struct {
    const ReadOptions *options;
    const Sink *sink;
    ReadCounts *counts;
    Meter meter;
    int64_t bytes_since_meter;
    char announced[256]; /* the last description, which is not repeated */
    int announcements;

    Source source;
    Layout layout;

    /* Ids on their way to the sink. */
    int32_t ids[READING_ID_BUFFER];
    uint8_t boundaries[READING_ID_BUFFER];
    int id_count;
    Boundary pending; /* at the next id, at least */
    bool after_long_token;
} Reading;

/* Says what the file is taken to be. `detail` may be empty. */
void reading_announce(Reading *reading, const char *detail);
/* Text of any length. */
bool reading_put_text(Reading *reading, Passage passage, Error *error);
/* `error` holds a message about one record, with its place. True if the record is to be skipped. */
bool reading_skip_record(Reading *reading, Error *error);
/* The same for a message that lacks the file and the line. */
bool reading_skip_line(Reading *reading, Error *error);

/* Refuses tokenized data where there is no vocabulary for it. */
bool reading_allow_ids(const Reading *reading, Error *error);
/* The message lacks the file. */
bool reading_check_id(const Reading *reading, int64_t id, Error *error);
/* Makes the next id begin a document. */
void reading_begin_document(Reading *reading);
/* Takes a checked id. [SEP] ends a sentence, the separator a document, and neither they nor [CLS], [PAD] and [MASK] are
 * kept. */
bool reading_put_id(Reading *reading, int32_t id, Error *error);
bool reading_flush_ids(Reading *reading, Error *error);

/* Sets `layout`, and readies the source for it. Refuses what is neither text nor ids. */
bool layout_detect(Reading *reading, Error *error);
/* ` = Title = `, but not ` = = Section = = `. */
bool layout_is_wikitext_title(Text line);
/* Whether the first line of a sample is a header that names the wanted column, and if so with which separator. */
Layout table_detect(Text sample, const char *field);
bool tfrecord_detect(Text sample);

bool read_text(Reading *reading, Error *error);
bool read_json_lines(Reading *reading, Error *error);
bool read_table(Reading *reading, Error *error);
bool read_npy(Reading *reading, Error *error);
bool read_flat_ids(Reading *reading, Error *error);
bool read_tfrecord(Reading *reading, Error *error);

#endif
