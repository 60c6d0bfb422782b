/* source.h: a file or pipe as a buffered stream of bytes, with gzip, zstd and UTF-16 undone on the way.
 *
 * A fault ends the stream early and is kept, so that readers need check only once, with source_check. Text that a call
 * lends lives until the next call that reads. */
#ifndef PRETRAIN_DATA_INPUT_SOURCE_H
#define PRETRAIN_DATA_INPUT_SOURCE_H

#include "tokenizer/text.h"
#include "util/error.h"

typedef struct Decoder Decoder;

typedef struct {
    const char *name;        /* for messages */
    const char *compression; /* "gzip", "zstd" or NULL */
    const char *encoding;    /* such as "UTF-16LE"; NULL for UTF-8 */
    int64_t stored_bytes;    /* taken from the file so far, before decoding */
    int64_t invalid_bytes;   /* dropped in decoding */
    int64_t line;            /* the number of the line that source_line gave last */
    bool inside_line;        /* whether more of that line is to come */

    Decoder *decoder;
    bool terminal;
    char line_end;
    Error fault;
} Source;

/* The path "-" is standard input. The path must outlive the source, and the source must not move. */
bool source_open(Source *source, const char *path, Error *error);
void source_close(Source *source);
/* Skips a byte order mark, converts UTF-16 and UTF-32 from here on, and finds how lines end. */
void source_decode_text(Source *source);

/* Lends what comes next: `length` bytes or more, unless the stream ends first. */
Text source_peek(Source *source, int64_t length);
/* Passes over bytes that were just lent. */
void source_skip(Source *source, int64_t length);
/* Lends the next line without its LF or CRLF; false at the end. A line above `limit` bytes comes in parts of at most
 * that size, cut between words. */
bool source_line(Source *source, int64_t limit, Text *line);

/* False if the stream ended by a fault. */
bool source_check(const Source *source, Error *error);
/* Puts the file and line before the message, or replaces it with the fault that cut the line short. Always false. */
bool source_blame(const Source *source, Error *error);

#endif
