/* error.c: formatting of error messages. */
#include "util/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_write(Error *error, ErrorKind kind, const char *format, ...)
{
    Error fresh = {.kind = kind}; /* an argument may be the old message */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    *error = fresh;
}

void error_prefix(Error *error, const char *format, ...)
{
    char context[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    error_write(error, error->kind, "%s: %s", context, error->message);
}
