/* harness.h: the CUDA back end on a simulated card, as a target for the shared cases. */
#ifndef PRETRAIN_TESTS_HARNESS_H
#define PRETRAIN_TESTS_HARNESS_H

#include "tests/harness/sim/sim.h"
#include "tests/ops/target.h"

/* `architecture` is 75 or 90. */
Target harness_target(int architecture, Precision precision);

/* Every operation, and then whole training steps. Returns the exit status. */
int harness_run_all_cases(int architecture, Precision precision);

#endif
