/* output_file.h: the checks on a command's --out FILE, which come before any work. */
#ifndef PRETRAIN_CLI_OUTPUT_FILE_H
#define PRETRAIN_CLI_OUTPUT_FILE_H

#include "data/input/inputs.h"
#include "util/text.h"

typedef struct {
    const char *command, *example, *input; /* for messages: "embed", "vectors.npy" and "the input" */
    /* Whether a file that starts so is the kind that the command writes. */
    bool (*is_own)(Text start);
} OutputKind;

/* Fails unless `out` is new, empty or the command's earlier output, and can be written. */
bool output_file_check(const char *out, const Inputs *inputs, OutputKind kind, Error *error);

#endif
