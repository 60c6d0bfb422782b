/* inputs.h: the files that a user's operands stand for. */
#ifndef PRETRAIN_DATA_INPUT_INPUTS_H
#define PRETRAIN_DATA_INPUT_INPUTS_H

#include "util/base.h"
#include "util/folder.h"

typedef struct {
    PathList files;
    char *name;         /* of the whole, for messages */
    int64_t size_bytes; /* as stored; 0 with a pipe */
    bool has_pipe;      /* something that can be read only once */
    bool passed_shards; /* a folder held some */
    uint64_t stamp;     /* changes when a file's size or time does */
} Inputs;

/* Operands are files, folders, patterns, or "-" for standard input. Folders are searched in depth, passing over hidden
 * names, shard folders, any vocab.txt, and beside files of records any README.md. After a failure there is nothing to
 * free. */
bool inputs_find(Inputs *inputs, char *const *operands, int count, Error *error);
void inputs_free(Inputs *inputs);

#endif
