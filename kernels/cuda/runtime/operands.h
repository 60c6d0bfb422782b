/* operands.h: a site's call, on random tensors of its own. */
#ifndef PRETRAIN_KERNELS_CUDA_OPERANDS_H
#define PRETRAIN_KERNELS_CUDA_OPERANDS_H

#include "kernels/cuda/runtime/sites.h"

typedef struct Operands Operands;

/* `batch` is in device memory, and its token_slots hold each wanted token's own number. NULL without the memory. */
Operands *operands_create(Gpu *gpu, const Site *site, const Batch *batch);
void operands_destroy(Operands *operands);

/* A short call has an odd number of rows, about a third of the site's. The rest of each result must stay as it was
 * filled. A product keeps its sizes. */
void operands_shorten(Operands *operands, bool is_short);
/* Gives every tensor its first values, the same each time. Results lie apart `for_reference`, and are kept there. */
void operands_fill(Operands *operands, bool for_reference);
/* Queues the call, forward and backward. */
void operands_run(Operands *operands);

/* gpu_list_algorithms for a product, at these addresses. */
void operands_list_algorithms(Operands *operands, Site *site);

typedef struct {
    bool agrees; /* with the reference, to rounding */
    uint64_t hash;
} Outcome;

/* Of the results. Waits. */
bool operands_compare(Operands *operands, Outcome *outcome, Error *error);

#endif
