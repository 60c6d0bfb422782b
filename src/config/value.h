/* value.h: the types of value that keys and flags take, to and from text. */
#ifndef PRETRAIN_CONFIG_VALUE_H
#define PRETRAIN_CONFIG_VALUE_H

#include <stdint.h>

#include "util/error.h"

enum { VALUE_TEXT_BYTES = 2048, VALUE_NAME_BYTES = 256, VALUE_MAX_WEIGHTS = VALUE_TEXT_BYTES / 2 };

typedef enum {
    VALUE_BOOLEAN,  /* bool */
    VALUE_INT,      /* int */
    VALUE_INT64,    /* int64_t */
    VALUE_REAL,     /* double */
    VALUE_DURATION, /* double, in seconds: 90, 30m, 12h, 2d or 1:30:00 */
    VALUE_PERIOD,   /* Period: a whole number of steps, or a duration with its unit */
    VALUE_CHOICE,   /* an enum: one of the words and nothing else */
    VALUE_PATH,     /* char[VALUE_TEXT_BYTES]; may be empty */
    VALUE_NAME,     /* char[VALUE_NAME_BYTES], taken as it is; may be empty */
    VALUE_DEVICE,   /* int: one of the words, or N for gpu:N */
    VALUE_WEIGHTS,  /* char[VALUE_TEXT_BYTES]: numbers joined by commas, not all 0; may be empty */
} ValueType;

/* At most one is not 0. */
typedef struct {
    int steps;
    double seconds;
} Period;

typedef struct {
    const char *text;
    int value;
} ValueWord;

typedef struct {
    ValueType type;
    double least, most;     /* inclusive bounds of a number */
    const ValueWord *words; /* NULL, or ended by a NULL text. Among synonyms, the first is printed */
} ValueSpec;

typedef struct {
    char text[VALUE_TEXT_BYTES];
} ValueText;

static inline bool value_is_text(const ValueSpec *spec)
{
    return spec->type == VALUE_PATH || spec->type == VALUE_NAME || spec->type == VALUE_WEIGHTS;
}

/* The message says what is wrong and what is allowed; the caller puts the name before it. */
bool value_parse(const ValueSpec *spec, const char *text, void *value, Error *error);
/* Text that parses back to the same bits. */
ValueText value_format(const ValueSpec *spec, const void *value);
/* Returns how many numbers a parsed VALUE_WEIGHTS holds. */
int value_split_weights(const char *text, double weights[VALUE_MAX_WEIGHTS]);
/* The words that are allowed, without their synonyms and with a space between them. */
ValueText value_list_words(const ValueSpec *spec);
/* What is allowed, such as "auto, or a whole number from 1 to 8192". */
ValueText value_describe(const ValueSpec *spec);

#endif
