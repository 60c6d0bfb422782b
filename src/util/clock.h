/* clock.h: elapsed time. */
#ifndef PRETRAIN_UTIL_CLOCK_H
#define PRETRAIN_UTIL_CLOCK_H

#include <time.h>

/* Monotonic; only differences mean anything. */
static inline double clock_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

#endif
