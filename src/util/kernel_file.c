/* kernel_file.c: these files state no size, so they are read by the line. */
#include "util/kernel_file.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int64_t kernel_file_number(const char *folder, const char *name, const char *label, int64_t otherwise)
{
    char path[PATH_MAX], line[256];
    FILE *file = snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX ? fopen(path, "re") : NULL;
    if (!file)
        return otherwise;
    int64_t number = -1;
    while (number < 0 && fgets(line, sizeof line, file)) {
        if (strncmp(line, label, strlen(label)) != 0)
            continue;
        char *start = line + strlen(label), *end = start;
        const int64_t value = strtoll(start, &end, 10);
        number = end == start ? -1 : value;
    }
    fclose(file);
    return number < 0 ? otherwise : number;
}
