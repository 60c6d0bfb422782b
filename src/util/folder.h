/* folder.h: lists of paths, and the folder operations that preparing a corpus needs. */
#ifndef PRETRAIN_UTIL_FOLDER_H
#define PRETRAIN_UTIL_FOLDER_H

#include "util/error.h"

/* Starts zeroed. */
typedef struct {
    char **paths;
    int count;
} PathList;

void path_list_add(PathList *list, const char *path);
void path_list_free(PathList *list);
/* Adds what a user's operand names: the path itself if it exists or is "-", else what it matches as a pattern, else its
 * comma-separated parts, each of which may be a pattern. Refuses one that names nothing. */
bool path_list_expand(PathList *list, const char *operand, Error *error);

/* Adds the names in a folder, except . and .., sorted by their bytes so that no locale changes the order. */
bool folder_list(const char *folder, PathList *names, Error *error);
bool folder_holds(const char *folder, const char *name);

/* Locks the folder, logging a message if it has to wait for another process. Returns a descriptor to close for
 * unlocking, or -1. */
int folder_lock(const char *folder, Error *error);

char *folder_make_temporary(Error *error);
/* Frees the path too. Accepts NULL. */
void folder_remove_temporary(char *folder);

#endif
