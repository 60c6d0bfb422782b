/* self_test.h: one training step of a small BERT on a device, compared with the same step in fp32 on the CPU. It
 * exercises every kernel, cuBLAS and the graphs. */
#ifndef PRETRAIN_RUN_SELF_TEST_H
#define PRETRAIN_RUN_SELF_TEST_H

#include "kernels/ops.h"

/* Relative errors. `gradients` is that of the worst tensor. */
typedef struct {
    double loss, gradients, update;
    char worst_tensor[96];
    bool passed;
} SelfTest;

/* False only if the step could not be run. */
bool self_test_run(Backend *backend, int head_size, SelfTest *result, Error *error);

#endif
