/* disk.c: a library to preload, which makes the disk under a folder fail or run slowly.
 *
 * DISK_FOLDER     only paths that hold this text are touched
 * DISK_FAIL_AT    N: the Nth call there of the function DISK_FAIL_CALL fails with EIO, and is named on standard output
 * DISK_STAYS_FULL with that: it fails with ENOSPC, and so does every later call that needs room
 * DISK_SYNC_MS    each sync takes so much longer; DISK_READ_MS does the same for each pread
 * DISK_HOLD       each sync waits until this file exists */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

typedef struct {
    char text[PATH_MAX];
} Path;

static atomic_long calls;

static long setting(const char *name)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : 0;
}

static Path path_of(int descriptor)
{
    char link[64];
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    Path path = {""};
    return readlink(link, path.text, sizeof path.text - 1) < 0 ? (Path){""} : path;
}

static bool is_watched(const char *path)
{
    const char *folder = getenv("DISK_FOLDER");
    return folder && strstr(path, folder);
}

static bool fails(const char *call, const char *path, bool needs_room)
{
    const long at = setting("DISK_FAIL_AT"), full = setting("DISK_STAYS_FULL");
    const char *failing = getenv("DISK_FAIL_CALL");
    if (!failing || !is_watched(path))
        return false;
    if (strcmp(call, failing) == 0 && ++calls == at)
        dprintf(STDOUT_FILENO, "%s %s\n", call, path);
    else if (!full || !needs_room || calls < at)
        return false;
    errno = full ? ENOSPC : EIO;
    return true;
}

int open(const char *file, int oflag, ...)
{
    va_list arguments;
    va_start(arguments, oflag);
    const mode_t mode = oflag & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return oflag & O_TRUNC && fails("open", file, true) ? -1 : REAL(open)(file, oflag, mode);
}

int mkdir(const char *path, mode_t mode)
{
    return strstr(path, ".partial") && fails("mkdir", path, true) ? -1 : REAL(mkdir)(path, mode);
}

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    return fails("pwrite", path_of(fd).text, true) ? -1 : REAL(pwrite)(fd, buf, n, offset);
}

ssize_t write(int fd, const void *buf, size_t n)
{
    return fails("write", path_of(fd).text, true) ? -1 : REAL(write)(fd, buf, n);
}

ssize_t pread(int fd, void *buf, size_t nbytes, off_t offset)
{
    if (setting("DISK_READ_MS") && is_watched(path_of(fd).text))
        usleep((useconds_t)(1000 * setting("DISK_READ_MS")));
    return REAL(pread)(fd, buf, nbytes, offset);
}

int fflush(FILE *stream)
{
    return stream && fails("fflush", path_of(fileno(stream)).text, true) ? EOF : REAL(fflush)(stream);
}

/* Nothing is really synced: no test here cuts the power, and they run much faster so. */
int fsync(int fd)
{
    const Path path = path_of(fd);
    const char *hold = getenv("DISK_HOLD");
    while (hold && is_watched(path.text) && access(hold, F_OK) != 0)
        usleep(1000);
    if (setting("DISK_SYNC_MS") && is_watched(path.text))
        usleep((useconds_t)(1000 * setting("DISK_SYNC_MS")));
    return fails("fsync", path.text, false) ? -1 : 0;
}

int rename(const char *old, const char *new)
{
    return fails("rename", new, false) ? -1 : REAL(rename)(old, new);
}

int symlink(const char *from, const char *to)
{
    return fails("symlink", to, true) ? -1 : REAL(symlink)(from, to);
}
