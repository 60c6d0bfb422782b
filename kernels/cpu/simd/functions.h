/* functions.h: exp2, GELU and tanh on vectors, each within a few roundings of fp32. The polynomials are minimax fits of
 * the stated functions, highest power first. All of them propagate NaN, so that a diverged step is noticed. */
#ifndef PRETRAIN_KERNELS_CPU_FUNCTIONS_H
#define PRETRAIN_KERNELS_CPU_FUNCTIONS_H

#include "kernels/cpu/simd/vector.h"

#define LOG2_E 1.44269504f

INLINE Vector vector_polynomial(Vector x, const float *coefficients, int count)
{
    Vector sum = vector_splat(coefficients[0]);
    UNROLLED
    for (int i = 1; i < count; i++)
        sum = vector_fma(sum, x, vector_splat(coefficients[i]));
    return sum;
}

INLINE Vector vector_abs(Vector x)
{
    return (Vector)((Words)x & 0x7fffffff);
}

/* For x up to 127. Exactly 1 at 0, and exactly 0 from -127 down to minus infinity. */
INLINE Vector vector_exp2(Vector x)
{
    /* 2^f on [-1/2, 1/2], to a relative 9e-8. */
    static const float fit[] = {0.00132647494f, 0.00967152044f, 0.0555073358f, 0.240222424f, 0.693147004f, 1};
    /* Adding this rounds to a whole number, and leaves that number's biased exponent in the low bits. */
    const float rounder = 0x1.8p23f + 127;
    x = vector_max(vector_splat(-127), x);
    const Vector shifted = x + rounder;
    return vector_polynomial(x - (shifted - rounder), fit, COUNT_OF(fit)) * (Vector)((Words)shifted << 23);
}

/* A function's value and derivative. What a caller leaves unused is never computed. */
typedef struct {
    Vector value, derivative;
} ActivationResult;

INLINE ActivationResult vector_gelu_erf(Vector x)
{
    /* Fits (the normal tail beyond |x|) / (t exp(-x^2 / 2)) as a polynomial in t = 1 / (1 + 0.3 |x|). Working from the
     * tail keeps the digits that 1 + erf(x) loses for negative x. */
    static const float fit[] = {0.035939455f, -0.157759339f, 0.206206754f, -0.0523505695f,
                                0.127110362f, 0.100617379f,  0.120592631f, 0.119643323f};
    const Vector t = 1 / vector_fma(vector_abs(x), vector_splat(0.3f), vector_splat(1));
    const Vector gaussian = vector_exp2(x * x * (-0.5f * LOG2_E));
    const Vector tail = vector_polynomial(t, fit, COUNT_OF(fit)) * (t * gaussian);
    const Vector cdf = vector_select(x < 0, tail, 1 - tail);
    return (ActivationResult){x * cdf, vector_fma(x * 0.39894228f, gaussian, cdf)};
}

/* x (1 + tanh(u)) / 2 is x sigmoid(2u), with u = sqrt(2 / pi) (x + 0.044715 x^3). */
INLINE ActivationResult vector_gelu_tanh(Vector x)
{
    const float linear = 2 * 0.79788456f, cubic = linear * 0.044715f;
    const Vector small = vector_exp2(vector_abs(x) * (x * x * (-cubic * LOG2_E) - linear * LOG2_E));
    const Vector upper = 1 / (1 + small), lower = small * upper, sigmoid = vector_select(x < 0, lower, upper);
    return (ActivationResult){x * sigmoid, vector_fma(x * lower * upper, x * x * (3 * cubic) + linear, sigmoid)};
}

INLINE ActivationResult vector_tanh(Vector x)
{
    /* Fits tanh(x) / x as a polynomial in x^2 for |x| below 0.55, where the exponential formula loses digits. */
    static const float fit[] = {0.0164585412f, -0.0526840352f, 0.133209407f, -0.333329588f, 1};
    const Vector small = vector_exp2(vector_abs(x) * (-2 * LOG2_E)), inverse = 1 / (1 + small);
    const Vector far = vector_select(x < 0, small - 1, 1 - small) * inverse;
    const Vector near = x * vector_polynomial(x * x, fit, COUNT_OF(fit));
    return (ActivationResult){vector_select(vector_abs(x) < 0.55f, near, far), 4 * small * inverse * inverse};
}

#endif
