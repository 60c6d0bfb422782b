/* collective.h: all-reduce and broadcast of a back end's memory across the ranks of a run.
 *
 * Every rank makes the same calls in the same order. A call runs after the work already queued on the back end, but may
 * overlap work queued later, so its memory must not be touched until the next fence. If a rank never makes its call,
 * the others wait until ranks/watchdog.h ends the run. */
#ifndef PRETRAIN_KERNELS_COLLECTIVE_H
#define PRETRAIN_KERNELS_COLLECTIVE_H

#include "util/base.h"

typedef enum { ELEMENT_FLOAT, ELEMENT_DOUBLE, ELEMENT_INT64 } Element;

typedef struct Collective Collective;

/* The first member of each implementation's state. */
struct Collective {
    /* All-reduce, in place. All ranks get the same bits. */
    void (*sum)(Collective *collective, void *memory, int64_t count, Element element);
    /* From rank 0. */
    void (*broadcast)(Collective *collective, void *memory, int64_t size_bytes);
    /* Work that is queued from now on waits for the calls so far. */
    void (*fence)(Collective *collective);
    /* Call this before the back end closes. After a failure it does not wait for the other ranks. */
    void (*close)(Collective *collective, bool failed);
    char name[32]; /* "NCCL 2.28" */
};

PORTABLE int64_t element_bytes(Element element)
{
    return element == ELEMENT_FLOAT ? 4 : 8;
}

#endif
