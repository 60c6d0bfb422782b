/* json_fields.h: reading the fields of Hugging Face's tokenizer files. Every function accepts NULL for its object. */
#ifndef PRETRAIN_TOKENIZER_JSON_FIELDS_H
#define PRETRAIN_TOKENIZER_JSON_FIELDS_H

#include <jansson.h>

#include "util/error.h"

/* NULL unless it is a string. */
const char *field_string(const json_t *object, const char *key);
bool field_is(const json_t *object, const char *key, const char *expected);
/* `absent` stands for anything but true and false. */
bool field_flag(const json_t *object, const char *key, bool absent);
/* Whether it is there and not null. */
bool field_is_set(const json_t *object, const char *key);

/* Fails, naming the option, if a field that is not null is missing from `known`, a list such as "type lowercase". */
bool fields_check_known(const json_t *object, const char *known, Error *error);

/* A new array of the steps of a normalizer, a pre-tokenizer or a post-processor, with each Sequence replaced by the
 * steps under its `key`. */
json_t *fields_list_steps(const json_t *component, const char *key);

/* Files are parsed with all numbers as reals, because transformers writes 10^30 as an integer. This makes the whole
 * ones integers again, so that they can be written back. */
void fields_restore_integers(json_t *root);

#endif
