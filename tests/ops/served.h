/* served.h: which cases reach a GPU target's variant. */
#ifndef PRETRAIN_TESTS_OPS_SERVED_H
#define PRETRAIN_TESTS_OPS_SERVED_H

#include "tests/ops/target.h"

/* Whether a variant takes the case's first norm, attention or fused product. The target is open. */
bool case_is_served(const Target *target, const Case *each);

#endif
