/* memory.c: allocation that cannot fail. */
#include "util/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "util/base.h"
#include "util/cgroup.h"
#include "util/kernel_file.h"

enum { KIB = 1024 };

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

void memory_append(char **text, const char *format, ...)
{
    char *added = NULL;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&added, format, arguments);
    va_end(arguments);
    char *longer = memory_format("%s%s", *text, (char *)checked(length < 0 ? NULL : added));
    free(added);
    free(*text);
    *text = longer;
}

static int64_t read_kib(const char *name, const char *label, int64_t otherwise)
{
    const int64_t kib = kernel_file_number("/proc", name, label, -1);
    return kib < 0 ? otherwise : kib * KIB;
}

int64_t memory_available_bytes(void)
{
    return min_i64(read_kib("meminfo", "MemAvailable:", INT64_MAX / 2), cgroup_available_bytes(""));
}

int64_t memory_resident_bytes(void)
{
    return read_kib("self/status", "RssAnon:", -1);
}

int64_t memory_peak_bytes(void)
{
    return read_kib("self/status", "VmHWM:", -1);
}
