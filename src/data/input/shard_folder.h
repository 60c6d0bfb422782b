/* shard_folder.h: recognizes a folder that `prepare` wrote, so that it is never read as text. */
#ifndef PRETRAIN_DATA_INPUT_SHARD_FOLDER_H
#define PRETRAIN_DATA_INPUT_SHARD_FOLDER_H

#include <stdbool.h>

#define MANIFEST_NAME "corpus.json"
/* The subfolder in which `prepare` works until it has finished. */
#define MANIFEST_WORK_FOLDER ".partial"

/* Whether the folder holds a corpus, even an unfinished or damaged one. */
bool is_shard_folder(const char *folder);

#endif
