/* embedded.h: the files under data/, compiled into the binary by scripts/embed-files.sh. */
#ifndef PRETRAIN_UTIL_EMBEDDED_H
#define PRETRAIN_UTIL_EMBEDDED_H

#include <stdint.h>

typedef struct {
    const char *name; /* relative to data/, such as "configs/bert_tiny.cfg" */
    const char *text; /* followed by a NUL */
    int64_t size_bytes;
} EmbeddedFile;

/* Sorted by name, and ended by an entry whose name is NULL. */
extern const EmbeddedFile embedded_files[];

#endif
