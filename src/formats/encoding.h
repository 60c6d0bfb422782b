/* encoding.h: which encoding a text is in. Names are iconv's, and iconv does all the converting. */
#ifndef PRETRAIN_FORMATS_ENCODING_H
#define PRETRAIN_FORMATS_ENCODING_H

#include "util/error.h"
#include "util/text.h"

/* How much of a text's start encoding_choose reads. */
enum { ENCODING_SAMPLE_BYTES = 4096 };

/* Fails if iconv does not know a name that a user gave. Accepts NULL. */
bool encoding_check(const char *name, Error *error);
/* Whether the text starts with a byte order mark. */
bool encoding_has_mark(Text start);
/* A byte order mark decides, and else `given`, which may be NULL. Returns NULL for UTF-8. */
const char *encoding_choose(Text start, const char *given);
/* The size of a code unit: 2 for UTF-16, 4 for UTF-32, and 1 for most others and for NULL. */
int encoding_unit_bytes(const char *name);

typedef struct {
    int64_t invalid_bytes;
    int64_t multibyte_characters;
} Utf8Counts;

Utf8Counts encoding_count_utf8(Text text);

#endif
