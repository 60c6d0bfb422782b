/* memory.c: allocation that cannot fail. */
#include "util/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static void *checked(void *block)
{
    if (!block) {
        fputs("pretrain: out of host memory\n", stderr);
        abort();
    }
    return block;
}

void *memory_allocate(int64_t count, int64_t element_bytes)
{
    return checked(calloc(count ? (size_t)count : 1, (size_t)element_bytes));
}

void *memory_resize(void *block, int64_t count, int64_t element_bytes)
{
    return checked(reallocarray(block, count ? (size_t)count : 1, (size_t)element_bytes));
}

char *memory_format(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}
