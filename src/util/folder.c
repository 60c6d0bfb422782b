/* folder.c: POSIX folder handling. */
#include "util/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

#include "util/file.h"
#include "util/log.h"
#include "util/memory.h"
#include "util/temporary.h"

void path_list_add(PathList *list, const char *path)
{
    if ((list->count & (list->count - 1)) == 0)
        list->paths = memory_resize(list->paths, 2 * (int64_t)list->count, sizeof *list->paths);
    list->paths[list->count++] = memory_format("%s", path);
}

void path_list_free(PathList *list)
{
    for (int i = 0; i < list->count; i++)
        free(list->paths[i]);
    free(list->paths);
    *list = (PathList){0};
}

static bool is_literal_path(const char *path)
{
    return strcmp(path, "-") == 0 || file_exists(path);
}

static bool expand_pattern(PathList *list, const char *pattern, Error *error)
{
    if (is_literal_path(pattern)) {
        path_list_add(list, pattern);
        return true;
    }
    const char *cause = strpbrk(pattern, "*?[") ? "no file matches this pattern" : strerror(errno);
    glob_t matches = {0};
    const bool found = glob(pattern, GLOB_TILDE, NULL, &matches) == 0;
    for (size_t i = 0; found && i < matches.gl_pathc; i++)
        path_list_add(list, matches.gl_pathv[i]);
    globfree(&matches);
    return found || error_set(error, ERROR_INPUT, "%s: %s; check the path", pattern, cause);
}

bool path_list_expand(PathList *list, const char *operand, Error *error)
{
    if (is_literal_path(operand))
        return expand_pattern(list, operand, error);
    /* A pattern may lead through a folder with a comma in its name. */
    if (strchr(operand, ',') && expand_pattern(list, operand, &(Error){0}))
        return true;
    const int count_before = list->count;
    char *copy = memory_format("%s", operand), *rest = NULL;
    bool ok = true;
    for (char *part = strtok_r(copy, ",", &rest); ok && part; part = strtok_r(NULL, ",", &rest))
        ok = expand_pattern(list, part + strspn(part, " "), error);
    free(copy);
    return ok &&
           (list->count > count_before || error_set(error, ERROR_INPUT, "\"%s\" names no file; give a path", operand));
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool cannot_open(const char *folder, Error *error)
{
    return error_set(error, ERROR_INPUT, "%s: cannot open this folder: %s; check its permissions", folder,
                     strerror(errno));
}

bool folder_list(const char *folder, PathList *names, Error *error)
{
    DIR *entries = opendir(folder);
    if (!entries)
        return cannot_open(folder, error);
    for (const struct dirent *entry; (entry = readdir(entries));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            path_list_add(names, entry->d_name);
    closedir(entries);
    if (names->count > 0)
        qsort(names->paths, (size_t)names->count, sizeof *names->paths, compare_paths);
    return true;
}

bool folder_holds(const char *folder, const char *name)
{
    char *path = memory_format("%s/%s", folder, name);
    const bool holds = file_exists(path);
    free(path);
    return holds;
}

int folder_lock(const char *folder, Error *error)
{
    const int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0) {
        cannot_open(folder, error);
        return -1;
    }
    /* Any other failure means a file system without locks, where going on is better than refusing to work. */
    if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        log_info("%s: waiting for another process that is preparing data there", folder);
        while (flock(descriptor, LOCK_EX) != 0 && errno == EINTR)
            continue;
    }
    return descriptor;
}

char *folder_make_temporary(Error *error)
{
    const char *parent = getenv("TMPDIR");
    char *folder = memory_format("%s/pretrain-XXXXXX", parent && *parent ? parent : "/tmp");
    if (mkdtemp(folder)) {
        temporary_add(folder);
        return folder;
    }
    error_write(error, ERROR_SYSTEM, "%s: cannot make it: %s; set TMPDIR to a place that you can write to", folder,
                strerror(errno));
    free(folder);
    return NULL;
}

void folder_remove_temporary(char *folder)
{
    Error ignored;
    if (!folder)
        return;
    file_remove_tree(folder, &ignored);
    temporary_forget(folder);
    free(folder);
}
