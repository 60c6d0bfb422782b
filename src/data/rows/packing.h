/* packing.h: how the token stream is cut into rows and a row into examples, from the boundaries alone.
 *
 * Rows are consecutive runs of the stream, so each token is in exactly one. An example never spans two documents. The
 * cuts do not depend on the run's seed, so one row table serves all runs with the same Packing. */
#ifndef PRETRAIN_DATA_ROWS_PACKING_H
#define PRETRAIN_DATA_ROWS_PACKING_H

#include "data/input/boundary.h"
#include "kernels/batch.h"

enum { PACKING_MIN_SEQ_LEN = 3, PACKING_MAX_EXAMPLES = BATCH_MAX_SEQ_LEN / PACKING_MIN_SEQ_LEN };

typedef struct {
    int seq_len;
    bool pairs; /* whether examples have two segments where they can */
} Packing;

typedef struct {
    uint16_t length; /* without [CLS] and [SEP] */
    bool paired;
} Example;

typedef struct {
    int tokens; /* taken from the stream */
    int example_count;
    Example examples[PACKING_MAX_EXAMPLES];
} RowPlan;

/* Plans the row that starts at token `first`, with `tokens_left` tokens remaining in the stream. `boundaries` holds
 * seq_len entries from `first` on. */
void packing_plan_row(Packing packing, int64_t first, int64_t tokens_left, const uint8_t *boundaries, RowPlan *plan);
/* How many tokens a cut may move back to land on a sentence boundary. */
int packing_slack(Packing packing);

/* The columns that an example takes. */
static inline int example_width(Example example)
{
    return example.length + 2 + example.paired;
}

#endif
