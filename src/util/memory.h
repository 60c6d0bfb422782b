/* memory.h: allocation for bookkeeping, where running out leaves nothing sensible to do: these abort with a message.
 * Anything whose size the user controls is checked first, or uses malloc and reports an Error. Release with free. */
#ifndef PRETRAIN_UTIL_MEMORY_H
#define PRETRAIN_UTIL_MEMORY_H

#include <stdint.h>

/* Zeroed. */
void *memory_allocate(int64_t count, int64_t element_bytes) __attribute__((returns_nonnull));
void *memory_resize(void *block, int64_t count, int64_t element_bytes) __attribute__((returns_nonnull));
char *memory_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* The memory that can still be allocated without swapping, within the cgroups' limits. */
int64_t memory_available_bytes(void);
/* This process's resident memory without mapped files (RssAnon), and its peak resident memory (VmHWM). */
int64_t memory_resident_bytes(void);
int64_t memory_peak_bytes(void);

/* Adds to the end of a text that memory_format made, and may move it. */
void memory_append(char **text, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
