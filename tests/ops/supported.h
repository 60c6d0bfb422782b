/* supported.h: which cases reach a GPU target's variant. */
#ifndef PRETRAIN_TESTS_OPS_SUPPORTED_H
#define PRETRAIN_TESTS_OPS_SUPPORTED_H

#include "tests/ops/target.h"

/* Whether a variant takes the case's first norm, attention or fused product. The target is open. */
bool case_is_supported(const Target *target, const Case *each);

#endif
