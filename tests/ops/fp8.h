/* fp8.h: fp8 copies among a case's buffers, as inputs and as outputs. */
#ifndef PRETRAIN_TESTS_OPS_FP8_H
#define PRETRAIN_TESTS_OPS_FP8_H

#include "tests/narrow/fp8.h"
#include "tests/ops/rig.h"

/* An Fp8Copy that an operation writes. All zeros if none is wanted, and then nothing is expected of it. */
typedef struct {
    Fp8Copy copy;
    Fp8Scale scale;
    Buffer *values, *amax;
    double min_amax, max_amax;
} Fp8Output;

Fp8Output rig_fp8_output(Rig *rig, const char *name, int64_t count, Fp8Format format, bool wanted);
/* Allows the tolerance, one rounding to bf16 and one to fp8. */
void rig_expect_fp8(Fp8Output *output, int64_t index, Expected expected);
/* Call this after rig_expect_fp8 for every element. */
void rig_expect_amax(Fp8Output *output);

/* A tensor that its fp8 copy replaces, if there is one. */
typedef struct {
    Buffer *tensor;
    Fp8Output fp8;
} Output;

Output rig_output(Rig *rig, const char *name, int64_t count, Fp8Format format, bool fp8);
void rig_expect_output(Output *output, int64_t index, Expected expected);

/* What a sum of fp8 products may lose beyond an fp32 sum: tensor cores align its terms to about 14 bits. */
static inline double fp8_sum_tolerance(const double *a, int64_t a_step, const double *b, int64_t b_step, int64_t count)
{
    double magnitude = 0;
    for (int64_t i = 0; i < count; i++)
        magnitude += fabs(a[i * a_step] * b[i * b_step]);
    return 0x1p-13 * magnitude;
}

/* Rounds the tensor's values to fp8, so that the reference uses the same values, and makes their copy. */
Fp8Copy rig_fp8_input(Rig *rig, Buffer *tensor, Fp8Format format);
/* Points a LinearOp, whose sizes are set, at its operands: with `fp8`, at their copies alone. `x` may be NULL. */
void rig_set_operands(Rig *rig, LinearOp *op, Buffer *x, Buffer *weight, bool fp8);

#endif
