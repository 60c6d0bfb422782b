/* text_keys.h: the keys that say how text is read: layout, field, encoding, skip_bad_records and holdout. */
#ifndef PRETRAIN_RUN_TEXT_KEYS_H
#define PRETRAIN_RUN_TEXT_KEYS_H

#include "config/config.h"
#include "data/input/reader.h"

/* The options point into the config. Refuses an unknown layout. */
bool text_keys_read_options(const Config *config, ReadOptions *read, Error *error);
/* The share to hold out of the training text: none if there is eval_data. */
double text_keys_holdout(const Config *config);
/* Warns once of each key that is set and has no effect on `data` or `eval_data`. */
void text_keys_warn_unused(const Config *config);

#endif
