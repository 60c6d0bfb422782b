/* folder_move.h: a folder that was renamed while files in it were in use. */
#ifndef PRETRAIN_DATA_STORE_FOLDER_MOVE_H
#define PRETRAIN_DATA_STORE_FOLDER_MOVE_H

#include <stdlib.h>
#include <string.h>

#include "util/memory.h"

typedef struct {
    const char *from, *to; /* `from` is NULL if nothing moved */
} FolderMove;

/* Replaces an allocated path by its new one, if it is the folder or lies in it. */
static inline void folder_move_apply(FolderMove move, char **path)
{
    const size_t length = move.from ? strlen(move.from) : 0;
    if (!length || !*path || strncmp(*path, move.from, length) != 0 || ((*path)[length] && (*path)[length] != '/'))
        return;
    char *moved = memory_format("%s%s", move.to, *path + length);
    free(*path);
    *path = moved;
}

#endif
