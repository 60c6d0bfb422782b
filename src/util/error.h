/* error.h: how a failure travels up. The message is written where the cause is known; only cli/ prints and exits. */
#ifndef PRETRAIN_UTIL_ERROR_H
#define PRETRAIN_UTIL_ERROR_H

#include <stdbool.h>

/* The values are the process's exit status. */
typedef enum {
    ERROR_NONE = 0,
    ERROR_SYSTEM = 1, /* a failure of the machine: a device, the disk, memory */
    ERROR_INPUT = 2,  /* bad usage, config or input */
} ErrorKind;

typedef struct {
    ErrorKind kind;
    char message[2048]; /* names the thing, the fault and the fix */
} Error;

void error_write(Error *error, ErrorKind kind, const char *format, ...) __attribute__((format(printf, 3, 4)));

/* Fills `error` and evaluates to false, so that a function can `return error_set(...)`. */
#define error_set(error, kind, ...) (error_write(error, kind, __VA_ARGS__), false)

/* Puts context before the message: "run.cfg:3" and "unknown key" become "run.cfg:3: unknown key". */
void error_prefix(Error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
