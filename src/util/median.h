/* median.h: the median of some timings. */
#ifndef PRETRAIN_UTIL_MEDIAN_H
#define PRETRAIN_UTIL_MEDIAN_H

#include <stdlib.h>

static inline int median_compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Leaves the values sorted. `count` is at least 1. */
static inline double median(double *values, int count)
{
    qsort(values, (size_t)count, sizeof *values, median_compare);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

#endif
