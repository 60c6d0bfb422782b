/* boundary.h: what begins at a token. A corpus is one stream of tokens, and these marks are its only structure. */
#ifndef PRETRAIN_DATA_INPUT_BOUNDARY_H
#define PRETRAIN_DATA_INPUT_BOUNDARY_H

#include <stdint.h>
#include <string.h>

/* Each implies those before it. The values are stored in shards. */
typedef enum { BOUNDARY_NONE, BOUNDARY_WORD, BOUNDARY_SENTENCE, BOUNDARY_DOCUMENT } Boundary;

/* Fast if `kind` is rare. */
static inline int64_t boundary_count(const uint8_t *boundaries, int64_t count, Boundary kind)
{
    int64_t found = 0;
    const uint8_t *end = boundaries + count;
    for (const uint8_t *at = boundaries; (at = memchr(at, (int)kind, (size_t)(end - at))); at++)
        found++;
    return found;
}

#endif
