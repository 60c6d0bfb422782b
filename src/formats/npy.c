/* npy.c: version 1.0 of the format. The header has a fixed size, so that it can be written last. */
#include "formats/npy.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/folder.h"
#include "util/memory.h"

enum { HEADER_BYTES = 128, PREAMBLE_BYTES = 10, COPY_BYTES = 64 << 10 };

static const char preamble[PREAMBLE_BYTES] = {'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, HEADER_BYTES - PREAMBLE_BYTES, 0};

#define BEFORE_SHAPE "{'descr': '<f4', 'fortran_order': False, 'shape': ("

struct NpyWriter {
    const char *name;
    FileWriter *file; /* or else both of: */
    FILE *stream, *spool;
    int64_t rows;
    int columns;
};

static bool is_standard_output(const char *path)
{
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

bool npy_is_stream(const char *path)
{
    struct stat status;
    return is_standard_output(path) ||
           (stat(path, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode)));
}

static void format_header(char *header, int64_t rows, int columns)
{
    memcpy(header, preamble, sizeof preamble);
    const int used = PREAMBLE_BYTES + snprintf(header + PREAMBLE_BYTES, HEADER_BYTES - PREAMBLE_BYTES,
                                               BEFORE_SHAPE "%" PRId64 ", %d), }", rows, columns);
    memset(header + used, ' ', (size_t)(HEADER_BYTES - used));
    header[HEADER_BYTES - 1] = '\n';
}

bool npy_is_matrix(Text start)
{
    if (start.length < HEADER_BYTES)
        return false;
    char header[HEADER_BYTES + 1] = "", *end;
    memcpy(header, start.bytes, HEADER_BYTES);
    const int64_t rows = strtoll(header + PREAMBLE_BYTES + strlen(BEFORE_SHAPE), &end, 10);
    format_header(header, rows, (int)strtol(end + (*end == ','), NULL, 10));
    return text_starts_with(start, header, HEADER_BYTES);
}

static bool stream_failed(const NpyWriter *writer, Error *error)
{
    return error_set(error, ERROR_SYSTEM, "%s: cannot write to it: %s; check what reads from it, or give --out a file",
                     writer->name, strerror(errno));
}

static bool spool_failed(const NpyWriter *writer, Error *error)
{
    return error_set(error, ERROR_SYSTEM,
                     "%s: cannot keep its rows in a temporary file: %s; set TMPDIR to a place with room", writer->name,
                     strerror(errno));
}

/* The spool loses its name at once, so that nothing is left however the process ends. */
static bool open_stream(NpyWriter *writer, const char *path, Error *error)
{
    const int descriptor = is_standard_output(path) ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                                                    : open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    if (descriptor < 0 || !(writer->stream = fdopen(descriptor, "wb")))
        return stream_failed(writer, error);
    if (isatty(descriptor))
        return error_set(error, ERROR_INPUT,
                         "%s: is a terminal, and the output is binary; pipe it, or give --out a file", writer->name);
    char *folder = folder_make_temporary(error);
    if (!folder)
        return false;
    char *spool = memory_format("%s/rows", folder);
    const bool ok = (writer->spool = fopen(spool, "w+be")) || spool_failed(writer, error);
    free(spool);
    folder_remove_temporary(folder);
    return ok;
}

NpyWriter *npy_begin(const char *path, int columns, Error *error)
{
    NpyWriter *writer = memory_allocate(1, sizeof *writer);
    *writer = (NpyWriter){.name = is_standard_output(path) ? "standard output" : path, .columns = columns};
    if (npy_is_stream(path) ? open_stream(writer, path, error)
                            : (writer->file = file_writer_open(path, error)) &&
                                  file_writer_append(writer->file, (char[HEADER_BYTES]){0}, HEADER_BYTES, error))
        return writer;
    npy_discard(writer);
    return NULL;
}

bool npy_append(NpyWriter *writer, const float *values, int64_t rows, Error *error)
{
    const size_t count = (size_t)(rows * writer->columns);
    writer->rows += rows;
    if (writer->file)
        return file_writer_append(writer->file, values, (int64_t)(count * sizeof *values), error);
    return fwrite(values, sizeof *values, count, writer->spool) == count || spool_failed(writer, error);
}

static bool finish_stream(NpyWriter *writer, const char *header, Error *error)
{
    if (fseek(writer->spool, 0, SEEK_SET) != 0)
        return spool_failed(writer, error);
    char buffer[COPY_BYTES];
    bool ok = fwrite(header, HEADER_BYTES, 1, writer->stream) == 1;
    for (size_t length; ok && (length = fread(buffer, 1, sizeof buffer, writer->spool)) > 0;)
        ok = fwrite(buffer, 1, length, writer->stream) == length;
    if (ferror(writer->spool))
        return spool_failed(writer, error);
    return (ok && fflush(writer->stream) == 0) || stream_failed(writer, error);
}

bool npy_finish(NpyWriter *writer, Error *error)
{
    char header[HEADER_BYTES];
    format_header(header, writer->rows, writer->columns);
    bool ok = writer->file ? file_writer_patch(writer->file, 0, header, HEADER_BYTES, error)
                           : finish_stream(writer, header, error);
    if (ok && writer->file) {
        ok = file_writer_commit(writer->file, error);
        writer->file = NULL;
    }
    npy_discard(writer);
    return ok;
}

void npy_discard(NpyWriter *writer)
{
    if (!writer)
        return;
    file_writer_discard(writer->file);
    if (writer->spool)
        fclose(writer->spool);
    if (writer->stream)
        fclose(writer->stream);
    free(writer);
}
