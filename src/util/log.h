/* log.h: progress and warnings on standard error, from any thread. */
#ifndef PRETRAIN_UTIL_LOG_H
#define PRETRAIN_UTIL_LOG_H

void log_info(const char *format, ...) __attribute__((format(printf, 1, 2)));
void log_warning(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Skips a warning that was recently printed. For input that is read more than once. */
void log_warning_once(const char *format, ...) __attribute__((format(printf, 1, 2)));

typedef enum { LOG_ALL, LOG_WARNINGS, LOG_NOTHING } LogLevel;

/* For ranks other than 0. Their warnings name the rank. */
void log_restrict(LogLevel level, int rank);

/* The terminal's width, or 0 if standard error is a file, a pipe or a terminal that cannot redraw. */
int log_columns(void);
/* On a terminal, keeps `text` below the other lines until the next call. "" clears it. Elsewhere it does nothing. */
void log_status(const char *text);

#endif
