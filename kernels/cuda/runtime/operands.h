/* operands.h: runs a site's call on newly allocated random tensors. */
#ifndef PRETRAIN_KERNELS_CUDA_OPERANDS_H
#define PRETRAIN_KERNELS_CUDA_OPERANDS_H

#include "kernels/cuda/runtime/sites.h"

typedef struct Operands Operands;

/* `batch` is in device memory, and its token_slots hold each wanted token's own number. Returns NULL if memory runs
 * out. */
Operands *operands_create(Gpu *gpu, const Site *site, const Batch *batch);
void operands_destroy(Operands *operands);

/* A short call has an odd number of rows, about a third of the site's. The rest of each result must stay as it was
 * filled. A matmul is never shortened. */
void operands_shorten(Operands *operands, bool is_short);
/* Fills every tensor with the same initial values each time. With `for_reference`, results go to separate buffers and
 * are kept for operands_compare. */
void operands_fill(Operands *operands, bool for_reference);
/* Queues the call, forward and backward. */
void operands_run(Operands *operands);

/* gpu_list_algorithms for a matmul, at these addresses. */
void operands_list_algorithms(Operands *operands, Site *site);

typedef struct {
    bool agrees; /* with the reference, up to rounding */
    uint64_t hash;
} Outcome;

/* Compares the results with the reference and hashes them. Waits for the queue. */
bool operands_compare(Operands *operands, Outcome *outcome, Error *error);

#endif
