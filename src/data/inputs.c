/* inputs.c: walks folders in a fixed order, so that the same tree always gives the same corpus. */
#include "data/inputs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "data/manifest.h"
#include "util/log.h"
#include "util/memory.h"

/* The folders above the one being walked, to notice a link back to one of them. */
typedef struct Ancestor {
    const struct stat *status;
    const struct Ancestor *parent;
} Ancestor;

static bool add_path(Inputs *inputs, const char *path, const Ancestor *parent, Error *error);

static bool add_folder(Inputs *inputs, const char *folder, const Ancestor *self, Error *error)
{
    for (const Ancestor *above = self->parent; above; above = above->parent)
        if (above->status->st_dev == self->status->st_dev && above->status->st_ino == self->status->st_ino)
            return true;
    if (manifest_claims_folder(folder))
        return self->parent ||
               error_set(error, ERROR_INPUT, "%s: holds shards, not text; train on it with --data %s", folder, folder);
    PathList names = {0};
    bool ok = folder_list(folder, &names, error);
    for (int i = 0; ok && i < names.count; i++) {
        char *path = memory_format("%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", names.paths[i]);
        ok = names.paths[i][0] == '.' || add_path(inputs, path, self, error);
        free(path);
    }
    path_list_free(&names);
    return ok;
}

static bool add_path(Inputs *inputs, const char *path, const Ancestor *parent, Error *error)
{
    struct stat status = {0};
    if (strcmp(path, "-") != 0 && stat(path, &status) != 0)
        return error_set(error, ERROR_INPUT, "%s: %s; check the path", path, strerror(errno));
    if (S_ISDIR(status.st_mode))
        return add_folder(inputs, path, &(Ancestor){&status, parent}, error);
    if (parent && !S_ISREG(status.st_mode)) {
        log_warning("%s: is not an ordinary file, and is left out", path);
        return true;
    }
    path_list_add(&inputs->files, path);
    inputs->size_bytes += status.st_size;
    inputs->has_pipe |= !S_ISREG(status.st_mode);
    const int64_t facts[] = {(int64_t)status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
    inputs->stamp = XXH64(facts, sizeof facts, inputs->stamp);
    return true;
}

bool inputs_find(Inputs *inputs, char *const *operands, int count, Error *error)
{
    const char *first = strcmp(operands[0], "-") == 0 ? "standard input" : operands[0];
    *inputs =
        (Inputs){.name = count > 1 ? memory_format("%s and %d more", first, count - 1) : memory_format("%s", first)};
    PathList paths = {0};
    bool ok = true;
    for (int i = 0; ok && i < count; i++)
        ok = path_list_expand(&paths, operands[i], error);
    for (int i = 0; ok && i < paths.count; i++)
        ok = add_path(inputs, paths.paths[i], NULL, error);
    path_list_free(&paths);
    if (ok && inputs->files.count == 0)
        ok =
            error_set(error, ERROR_INPUT, "%s: is empty: it holds no files; give a path with text in it", inputs->name);
    if (inputs->has_pipe)
        inputs->size_bytes = 0;
    if (!ok)
        inputs_free(inputs);
    return ok;
}

void inputs_free(Inputs *inputs)
{
    path_list_free(&inputs->files);
    free(inputs->name);
    *inputs = (Inputs){0};
}
