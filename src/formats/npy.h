/* npy.h: writing a matrix of fp32 values, a row at a time, as NumPy reads it. */
#ifndef PRETRAIN_FORMATS_NPY_H
#define PRETRAIN_FORMATS_NPY_H

#include "util/file.h"
#include "util/text.h"

typedef struct NpyWriter NpyWriter;

/* Whether the path is "-" or another name for standard output, a pipe, or a device such as /dev/null. */
bool npy_is_stream(const char *path);
/* Whether a file that starts so holds a matrix like those written here. */
bool npy_is_matrix(Text start);

/* A file appears whole or not at all. A stream gets nothing until the end, because the header counts the rows; they
 * wait in a temporary file. The path must outlive the writer. */
NpyWriter *npy_begin(const char *path, int columns, Error *error);
bool npy_append(NpyWriter *writer, const float *values, int64_t rows, Error *error);
/* Both free the writer, whatever happens. Discarding accepts NULL. */
bool npy_finish(NpyWriter *writer, Error *error);
void npy_discard(NpyWriter *writer);

#endif
