/* collective.h: sums and broadcasts of a back end's memory between the ranks of a run.
 *
 * Every rank makes the same calls in the same order. A call sees the work that was queued on the back end before it,
 * and may run beside what is queued afterwards, so its memory is left alone until the next fence. A rank that never
 * makes its call leaves the others waiting; ranks/watchdog.h ends that. */
#ifndef PRETRAIN_KERNELS_COLLECTIVE_H
#define PRETRAIN_KERNELS_COLLECTIVE_H

#include "util/base.h"

typedef enum { ELEMENT_FLOAT, ELEMENT_DOUBLE, ELEMENT_INT64 } Element;

typedef struct Collective Collective;

/* The first member of each carrier's own state. */
struct Collective {
    /* In place. All ranks get the same bits. */
    void (*sum)(Collective *collective, void *memory, int64_t count, Element element);
    /* From rank 0. */
    void (*broadcast)(Collective *collective, void *memory, int64_t size_bytes);
    /* Work that is queued from now on waits for the calls so far. */
    void (*fence)(Collective *collective);
    /* Before the back end closes. After a failure it does not wait for the other ranks. */
    void (*close)(Collective *collective, bool failed);
    char name[32]; /* "NCCL 2.28" */
};

PORTABLE int64_t element_bytes(Element element)
{
    return element == ELEMENT_FLOAT ? 4 : 8;
}

#endif
