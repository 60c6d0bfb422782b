/* saved_config.c: a comment in the file holds a checksum of the keys, which shows whether it has been edited. */
#include "run/checkpoint/saved_config.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "util/file.h"
#include "util/memory.h"

enum { LIMIT_BYTES = 1 << 20 };

static const char heading[] = "# Every key of this run, as pretrain resolved it.";

static char *compose(const char *keys)
{
    return memory_format("%s\n# checksum %016" PRIx64 "\n\n%s", heading, XXH64(keys, strlen(keys), 0), keys);
}

static char *path_in(const char *folder)
{
    return memory_format("%s/" SAVED_CONFIG_NAME, folder);
}

/* NULL if it cannot be read. */
static char *read_text(const char *path)
{
    int64_t size_bytes = 0;
    return file_read(path, LIMIT_BYTES, &size_bytes, &(Error){0});
}

bool saved_config_exists(const char *folder)
{
    char *path = path_in(folder), *text = read_text(path);
    const bool exists = text && strstr(text, heading);
    free(text);
    free(path);
    return exists;
}

bool saved_config_load(const char *folder, Config *config, Error *error)
{
    char *path = path_in(folder);
    const bool ok = config_load(config, path, error);
    free(path);
    return ok;
}

static bool is_as_written(const char *path)
{
    char *text = read_text(path);
    const char *gap = text ? strstr(text, "\n\n") : NULL;
    char *expected = gap ? compose(gap + 2) : NULL;
    const bool same = expected && strcmp(text, expected) == 0;
    free(expected);
    free(text);
    return same;
}

/* A link is set aside too, since writing through it would change another run's file. */
bool saved_config_write(const char *folder, const Config *config, Error *error)
{
    char *keys = config_format(config), *text = compose(keys), *path = path_in(folder);
    const bool may_replace = !file_is_link(path) && (!file_exists(path) || is_as_written(path));
    const bool ok =
        (may_replace || file_set_aside(path, path, "may have been edited, and each start writes it anew", error)) &&
        file_write(path, text, (int64_t)strlen(text), error);
    free(path);
    free(text);
    free(keys);
    return ok;
}
