/* fp8.h: e4m3 and e5m2 on the host, rounding to nearest even and saturating. Compiles as C and as C++. */
#ifndef PRETRAIN_TESTS_NARROW_FP8_H
#define PRETRAIN_TESTS_NARROW_FP8_H

#include "kernels/fp8.h"
#include "util/half.h"

static inline int fp8_mantissa_bits(Fp8Format format)
{
    return format == FP8_E4M3 ? 3 : 2;
}

static inline int fp8_exponent_bias(Fp8Format format)
{
    return format == FP8_E4M3 ? 7 : 15;
}

/* The distance between subnormal numbers. */
static inline float fp8_smallest(Fp8Format format)
{
    return format == FP8_E4M3 ? 1.0f / 512 : 1.0f / 65536;
}

static inline uint8_t fp8_from_float(Fp8Format format, float value)
{
    const int kept = fp8_mantissa_bits(format), dropped = 23 - kept;
    const uint32_t sign = float_to_bits(value) >> 24 & 0x80;
    const float size = fabsf(value) > fp8_largest(format) ? fp8_largest(format) : fabsf(value);
    if (isnan(value))
        return 0x7f;
    if (size < fp8_smallest(format) * (float)(1 << kept))
        return (uint8_t)(sign | (uint32_t)rintf(size / fp8_smallest(format)));
    const uint32_t bits = float_to_bits(size) - ((uint32_t)(127 - fp8_exponent_bias(format)) << 23);
    return (uint8_t)(sign | (bits + (1u << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped);
}

static inline float fp8_to_float(Fp8Format format, uint8_t byte)
{
    const int kept = fp8_mantissa_bits(format);
    const uint32_t code = byte & 0x7f;
    const float size =
        code >> kept ? float_from_bits((code << (23 - kept)) + ((uint32_t)(127 - fp8_exponent_bias(format)) << 23))
                     : (float)code * fp8_smallest(format);
    return size > fp8_largest(format) ? NAN : byte & 0x80 ? -size : size;
}

#endif
