/* safetensors.h: Hugging Face's tensor file: an 8-byte little-endian header length, a JSON header, then the data. */
#ifndef PRETRAIN_FORMATS_SAFETENSORS_H
#define PRETRAIN_FORMATS_SAFETENSORS_H

#include <stdint.h>

#include "util/file.h"

enum { SAFETENSORS_MAX_RANK = 8 };

typedef struct {
    char name[128];
    int rank;
    int64_t shape[SAFETENSORS_MAX_RANK];
    bool may_be_longer; /* when reading, the file may have more rows along the first axis; they are ignored */
} TensorInfo;

typedef struct Safetensors Safetensors;

/* Checks that the header's tensors cover the data exactly, without gaps or overlaps. */
Safetensors *safetensors_open(const char *path, Error *error);
/* Accepts NULL. */
void safetensors_close(Safetensors *file);
bool safetensors_has(const Safetensors *file, const char *name);
/* Iterates over the tensors' names: pass NULL for the first, then the previous result. NULL after the last. */
const char *safetensors_next_name(const Safetensors *file, const char *name);
/* Converts fp16 and bf16 to fp32. Refuses a tensor that is absent or has another shape or type. With NULL for `values`,
 * only checks. */
bool safetensors_read(const Safetensors *file, const TensorInfo *wanted, float *values, Error *error);

/* Writes the header of a file of fp32 tensors. The caller appends their values in this order, and commits. */
FileWriter *safetensors_begin(const char *path, const TensorInfo *tensors, int count, Error *error);

#endif
