/* npy.h: writing a matrix of fp32 values, a row at a time, as NumPy reads it. */
#ifndef PRETRAIN_FORMATS_NPY_H
#define PRETRAIN_FORMATS_NPY_H

#include "util/file.h"

/* The caller appends the rows. */
FileWriter *npy_begin(const char *path, Error *error);
/* Commits, and frees the writer whatever happens. */
bool npy_finish(FileWriter *writer, int64_t rows, int columns, Error *error);

#endif
