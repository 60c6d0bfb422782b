/* log.h: progress and warnings, a line at a time on standard error. */
#ifndef PRETRAIN_UTIL_LOG_H
#define PRETRAIN_UTIL_LOG_H

void log_info(const char *format, ...) __attribute__((format(printf, 1, 2)));
void log_warning(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
