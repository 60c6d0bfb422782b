/* id_array.h: token ids stored as integers of a fixed width, for the formats that hold such an array. */
#ifndef PRETRAIN_DATA_INPUT_ID_ARRAY_H
#define PRETRAIN_DATA_INPUT_ID_ARRAY_H

#include "data/input/reader_internal.h"

typedef struct {
    int id_bytes;
    bool is_signed, big_endian;
    int64_t count;      /* -1 reads to the end of the file */
    int64_t row_length; /* 0 for a flat array */
} IdArray;

int64_t id_array_decode(const char *bytes, IdArray array);
/* The id that ends a document in a flat array. */
int32_t id_array_separator(const Reader *reader);
/* Reads the rest of the source. Each row is a document; in a flat array, the separator ends one. */
bool id_array_read(Reader *reader, IdArray array, Error *error);

#endif
