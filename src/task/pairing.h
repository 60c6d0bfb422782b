/* pairing.h: next-sentence prediction's labels and random second segments. */
#ifndef PRETRAIN_TASK_PAIRING_H
#define PRETRAIN_TASK_PAIRING_H

#include "data/rows/packing.h"
#include "data/store/dataset.h"
#include "util/random.h"

typedef struct {
    int split;            /* the length of the first segment */
    int label;            /* 0 for the real second segment, 1 for a random one, BATCH_SPARE for none */
    int64_t random_start; /* with label 1, where the random segment starts in the token stream */
} Pair;

/* `example` is one that packing paired, and its boundaries hold count + 1 entries.
 *
 * A random segment comes from another document. It matches the real second segment in length, in the kind of boundary
 * at both ends, and in having one, two or more sentences. The search comes before the label is drawn, and an example
 * without a match gets no label. Both labels are therefore equally likely whatever the lengths and boundaries. */
bool pairing_draw(const Dataset *dataset, Packing packing, const TokenRun *example, RandomStream *stream, Pair *pair,
                  Error *error);

#endif
