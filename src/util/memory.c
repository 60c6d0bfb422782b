/* memory.c: allocation that cannot fail. */
#include "util/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/base.h"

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

/* The number after `label` at the start of a line, times `unit`; or -1. */
static int64_t read_number(const char *path, const char *label, int64_t unit)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return -1;
    int64_t number = -1;
    char line[256];
    while (number < 0 && fgets(line, sizeof line, file)) {
        if (strncmp(line, label, strlen(label)) != 0)
            continue;
        char *start = line + strlen(label), *end = start;
        const int64_t value = strtoll(start, &end, 10);
        number = end == start ? -1 : value * unit;
    }
    fclose(file);
    return number;
}

int64_t memory_available_bytes(void)
{
    int64_t available = read_number("/proc/meminfo", "MemAvailable:", KIB);
    if (available < 0)
        available = INT64_MAX / 2;
    const int64_t limit = read_number("/sys/fs/cgroup/memory.max", "", 1);
    return limit < 0 ? available : min_i64(available, limit - read_number("/sys/fs/cgroup/memory.stat", "anon ", 1));
}

int64_t memory_resident_bytes(void)
{
    return read_number("/proc/self/status", "RssAnon:", KIB);
}

int64_t memory_peak_bytes(void)
{
    return read_number("/proc/self/status", "VmHWM:", KIB);
}
