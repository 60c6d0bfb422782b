/* log.c: log lines, and a status line below them that is redrawn in place. */
#include "util/log.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <xxhash.h>

#include "util/quote.h"

#define CLEAR_LINE "\r\033[K"

enum { DEFAULT_COLUMNS = 80, LINE_BYTES = 4096, REMEMBERED_WARNINGS = 16 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char status[256], warning_prefix[32] = "warning: ";
static _Atomic LogLevel allowed = LOG_ALL;

__attribute__((format(printf, 2, 0))) static void write_line(const char *prefix, const char *format, va_list arguments)
{
    char line[LINE_BYTES];
    vsnprintf(line, sizeof line, format, arguments);
    char *shown = quote_for_terminal(text_of(line));
    pthread_mutex_lock(&lock);
    fprintf(stderr, "%s%s%s\n%s", *status ? CLEAR_LINE : "", prefix, shown, status);
    pthread_mutex_unlock(&lock);
    free(shown);
}

void log_restrict(LogLevel level, int rank)
{
    pthread_mutex_lock(&lock);
    snprintf(warning_prefix, sizeof warning_prefix, "warning: rank %d: ", rank);
    pthread_mutex_unlock(&lock);
    allowed = level;
}

void log_info(const char *format, ...)
{
    if (allowed != LOG_ALL)
        return;
    va_list arguments;
    va_start(arguments, format);
    write_line("", format, arguments);
    va_end(arguments);
}

void log_warning(const char *format, ...)
{
    if (allowed == LOG_NOTHING)
        return;
    va_list arguments;
    va_start(arguments, format);
    write_line(warning_prefix, format, arguments);
    va_end(arguments);
}

void log_warning_once(const char *format, ...)
{
    static uint64_t printed[REMEMBERED_WARNINGS];
    static int count;
    char line[LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    const uint64_t hash = XXH64(line, strlen(line), 0);
    bool is_new = true;
    pthread_mutex_lock(&lock);
    for (int i = 0; i < REMEMBERED_WARNINGS; i++)
        is_new &= printed[i] != hash;
    if (is_new)
        printed[count++ % REMEMBERED_WARNINGS] = hash;
    pthread_mutex_unlock(&lock);
    if (is_new)
        log_warning("%s", line);
}

int log_columns(void)
{
    const char *terminal = getenv("TERM");
    if (allowed != LOG_ALL || !isatty(STDERR_FILENO) || (terminal && strcmp(terminal, "dumb") == 0))
        return 0;
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : DEFAULT_COLUMNS;
}

void log_status(const char *text)
{
    const int columns = log_columns();
    pthread_mutex_lock(&lock);
    if (columns && (*text || *status)) {
        /* A line that wraps cannot be cleared. */
        snprintf(status, sizeof status, "%.*s", columns - 1, text);
        fprintf(stderr, "\r%s\033[K", status);
    }
    pthread_mutex_unlock(&lock);
}
