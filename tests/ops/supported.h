/* supported.h: which cases a GPU target's variant supports. */
#ifndef PRETRAIN_TESTS_OPS_SUPPORTED_H
#define PRETRAIN_TESTS_OPS_SUPPORTED_H

#include "tests/ops/target.h"

/* Whether a variant would run the case's first norm, attention or fused linear. The target must be open. */
bool case_is_supported(const Target *target, const Case *each);

#endif
