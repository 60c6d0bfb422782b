/* memory.h: allocation for bookkeeping, where running out leaves nothing sensible to do: these abort with a message.
 * Anything whose size the user controls is checked first, or uses malloc and reports an Error. Release with free. */
#ifndef PRETRAIN_UTIL_MEMORY_H
#define PRETRAIN_UTIL_MEMORY_H

#include <stdint.h>

/* Zeroed. */
void *memory_allocate(int64_t count, int64_t element_bytes) __attribute__((returns_nonnull));
void *memory_resize(void *block, int64_t count, int64_t element_bytes) __attribute__((returns_nonnull));
char *memory_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* What the machine, or this process's control group, could still give without swapping. */
int64_t memory_available_bytes(void);
/* What this process holds now, apart from mapped files, and the most that it has held. */
int64_t memory_resident_bytes(void);
int64_t memory_peak_bytes(void);

#endif
