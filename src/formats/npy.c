/* npy.c: version 1.0 of the format. The header has a fixed size, so that it can be written last. */
#include "formats/npy.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { HEADER_BYTES = 128, PREAMBLE_BYTES = 10 };

FileWriter *npy_begin(const char *path, Error *error)
{
    FileWriter *writer = file_writer_open(path, error);
    if (!writer || file_writer_append(writer, (char[HEADER_BYTES]){0}, HEADER_BYTES, error))
        return writer;
    file_writer_discard(writer);
    return NULL;
}

bool npy_finish(FileWriter *writer, int64_t rows, int columns, Error *error)
{
    char header[HEADER_BYTES] = {'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, HEADER_BYTES - PREAMBLE_BYTES, 0};
    const int used = PREAMBLE_BYTES + snprintf(header + PREAMBLE_BYTES, HEADER_BYTES - PREAMBLE_BYTES,
                                               "{'descr': '<f4', 'fortran_order': False, 'shape': (%" PRId64 ", %d), }",
                                               rows, columns);
    memset(header + used, ' ', (size_t)(HEADER_BYTES - used));
    header[HEADER_BYTES - 1] = '\n';
    if (file_writer_patch(writer, 0, header, HEADER_BYTES, error))
        return file_writer_commit(writer, error);
    file_writer_discard(writer);
    return false;
}
