/* pairing.h: next-sentence prediction's labels and random second segments. */
#ifndef PRETRAIN_TASK_PAIRING_H
#define PRETRAIN_TASK_PAIRING_H

#include "data/rows/packing.h"
#include "data/store/dataset.h"
#include "util/random.h"

typedef struct {
    int split;        /* the length of the first segment */
    int label;        /* 0 for the real second segment, 1 for a random one, BATCH_SPARE for none */
    int64_t stand_in; /* with label 1, where the random segment starts in the token stream */
} Pair;

/* `example` is one that packing paired, and its boundaries hold one more than its count.
 *
 * A stand-in comes from another document and matches the real second segment in length, in the form of both edges
 * and in holding one, two or more sentences. It is looked for before the label is drawn, and an example with none has
 * no label. So both labels are equally likely whatever the lengths and edges. */
bool pairing_draw(const Dataset *dataset, Packing packing, const TokenRun *example, RandomStream *stream, Pair *pair,
                  Error *error);

#endif
