/* fp8.h: 8-bit copies of the tensors that a layer's matmuls read, and their scales.
 *
 * Activations and weights are e4m3, and gradients e5m2. Each tensor has one scale, a power of two, which is fixed for a
 * step and computed from the tensor's largest magnitude (amax) in the previous step: delayed scaling. A maximum does
 * not depend on order, so the scales do not depend on how a step is split into micro-batches and ranks. */
#ifndef PRETRAIN_KERNELS_FP8_H
#define PRETRAIN_KERNELS_FP8_H

#include <float.h>
#include <math.h>

#include "util/base.h"

typedef enum { FP8_E4M3, FP8_E5M2 } Fp8Format;

/* The widths of an fp8 tensor are multiples of this, as cuBLASLt requires. */
enum { FP8_WIDTH_MULTIPLE = 16, FP8_MAX_EXPONENT = 60 };

typedef struct __attribute__((aligned(16))) {
    float inverse, scale;
    int32_t format; /* an Fp8Format */
} Fp8Scale;

/* The producer stores each value times the scale, rounded to nearest even and saturating, and raises `*amax` to the
 * largest magnitude among the unscaled values, ignoring NaNs. A value may first be rounded to the back end's precision.
 * All three pointers are device memory. */
typedef struct {
    uint8_t *values; /* NULL if no copy is wanted */
    const Fp8Scale *scale;
    float *amax;
} Fp8Copy;

PORTABLE float fp8_largest(Fp8Format format)
{
    return format == FP8_E4M3 ? 448 : 57344;
}

PORTABLE Fp8Scale fp8_scale_of(Fp8Format format, int exponent)
{
    const Fp8Scale scale = {ldexpf(1, -exponent), ldexpf(1, exponent), format};
    return scale;
}

/* The next step's scale leaves room for the maximum to grow: 4 times, or 32 times for a gradient, which varies more and
 * has more range to spare. A step that saw only zeros, or an infinity, changes nothing. */
PORTABLE Fp8Scale fp8_next_scale(Fp8Scale last, float amax)
{
    if (!(amax > 0 && amax <= FLT_MAX))
        return last;
    const Fp8Format format = (Fp8Format)last.format;
    int exponent = 0;
    frexpf(fminf(fp8_largest(format) / (format == FP8_E4M3 ? 4 : 32) / amax, FLT_MAX), &exponent);
    return fp8_scale_of(format, (int)max_i64(min_i64(exponent - 1, FP8_MAX_EXPONENT), -FP8_MAX_EXPONENT));
}

/* The size of a transposed copy, [width, rows], whose rows are padded with zeros to a multiple of 16 bytes. */
PORTABLE int64_t fp8_transposed_bytes(int64_t rows, int64_t width)
{
    return round_up(round_up(rows, FP8_WIDTH_MULTIPLE) * width, 256);
}

#endif
