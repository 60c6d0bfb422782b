/* self_test.h: one training step of a small BERT on a device, beside the same step in fp32 on the CPU. It goes through
 * every kernel, the library's products and the graphs. */
#ifndef PRETRAIN_RUN_SELF_TEST_H
#define PRETRAIN_RUN_SELF_TEST_H

#include "kernels/ops.h"

/* Relative errors, of which the gradients' is that of the worst tensor. */
typedef struct {
    double loss, gradients, update;
    char worst_tensor[96];
    bool passed;
} SelfTest;

/* False only if the step could not be run. */
bool self_test_run(Backend *backend, int head_size, SelfTest *result, Error *error);

#endif
