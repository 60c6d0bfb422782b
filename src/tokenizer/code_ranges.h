/* code_ranges.h: sets of code points, as sorted arrays of ranges. */
#ifndef PRETRAIN_TOKENIZER_CODE_RANGES_H
#define PRETRAIN_TOKENIZER_CODE_RANGES_H

#include "util/base.h"

typedef struct {
    int32_t first, last;
} Range;

static inline bool in_ranges(int32_t code, const Range *ranges, int count)
{
    for (int i = 0; i < count && ranges[i].first <= code; i++)
        if (code <= ranges[i].last)
            return true;
    return false;
}

#define IN_RANGES(code, ranges) in_ranges(code, ranges, COUNT_OF(ranges))

#endif
