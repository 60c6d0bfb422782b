/* prepare_folder.h: putting a new corpus in a folder without destroying anything else that is there. */
#ifndef PRETRAIN_DATA_STORE_PREPARE_FOLDER_H
#define PRETRAIN_DATA_STORE_PREPARE_FOLDER_H

#include "data/input/inputs.h"
#include "tokenizer/vocab.h"

/* Fails if a corpus in `out` would replace or remove a file that is not an earlier corpus's. `vocab` is the one that
 * was given, or NULL. */
bool prepare_folder_check(const char *out, const Inputs *inputs, const Vocab *vocab, Error *error);
/* Moves the finished corpus in `work` up into `out`, in place of the old one. */
bool prepare_folder_publish(const char *work, const char *out, Error *error);

/* Whether the folder holds a model's weights, to which its tokenizer's files belong. */
bool prepare_folder_holds_model(const char *folder);

#endif
