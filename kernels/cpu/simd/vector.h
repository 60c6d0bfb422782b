/* vector.h: a vector of LANES floats, over the compiler's vector extensions. Every intrinsic of the back end is here,
 * next to the equivalent plain C that the portable and emulated builds use. */
#ifndef PRETRAIN_KERNELS_CPU_VECTOR_H
#define PRETRAIN_KERNELS_CPU_VECTOR_H

#include "util/base.h"
#include "util/half.h"

/* cpu.mk sets both; the defaults are for editors and linters. */
#ifndef SIMD_VARIANT
#define SIMD_VARIANT portable
#define LANES 4
#endif

/* Makes a global name unique to this build: SIMD(gemm) is gemm_avx2. */
#define SIMD(name) SIMD_EXPAND(name, SIMD_VARIANT)
#define SIMD_EXPAND(name, variant) SIMD_JOIN(name, variant)
#define SIMD_JOIN(name, variant) name##_##variant

#if LANES == 16 && defined(__AVX512F__)
#define X86(name) _mm512_##name
typedef long long X86Integers __attribute__((vector_size(64)));
#elif LANES == 8 && defined(__AVX2__)
#define X86(name) _mm256_##name
typedef long long X86Integers __attribute__((vector_size(32)));
#endif
#ifdef X86
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

/* Loops over registers must unroll, and helpers inline, for the vectors to stay out of memory. The emulated build has
 * no such registers, and would only take minutes to compile. */
#if LANES > 4 && !defined(X86)
#define INLINE static __attribute__((noinline, unused))
#define UNROLLED
#else
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")
#endif

typedef float Vector __attribute__((vector_size(4 * LANES)));
typedef uint32_t Words __attribute__((vector_size(4 * LANES)));
typedef int32_t Integers __attribute__((vector_size(4 * LANES))); /* a comparison gives -1 for true */
typedef uint64_t DoubleWords __attribute__((vector_size(4 * LANES)));
typedef uint16_t Halves __attribute__((vector_size(2 * LANES)));
typedef uint8_t Bytes __attribute__((vector_size(LANES)));

/* The list f(0), f(1), ... f(LANES - 1). */
#if LANES == 4
#define EACH_LANE(f) f(0), f(1), f(2), f(3)
#elif LANES == 8
#define EACH_LANE(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)
#else
#define EACH_LANE(f)                                                                                                   \
    f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7), f(8), f(9), f(10), f(11), f(12), f(13), f(14), f(15)
#endif
#define SAME_LANE(i) (i)
#define LANE_NUMBERS ((Integers){EACH_LANE(SAME_LANE)})

/* Lane i of the result is lane source(i) of a followed by b. */
#ifdef __clang__
#define words_shuffle(a, b, source) __builtin_shufflevector(a, b, EACH_LANE(source))
#else
#define words_shuffle(a, b, source) __builtin_shuffle(a, b, (Integers){EACH_LANE(source)})
#endif

INLINE Words words_load(const void *from)
{
    Words words;
    memcpy(&words, from, sizeof words);
    return words;
}

INLINE void words_store(void *to, Words words)
{
    memcpy(to, &words, sizeof words);
}

INLINE Vector vector_load(const void *from)
{
    return (Vector)words_load(from);
}

INLINE void vector_store(void *to, Vector vector)
{
    words_store(to, (Words)vector);
}

INLINE Words words_splat(uint32_t word)
{
    return word + (Words){0};
}

INLINE Vector vector_splat(float value)
{
    return value - (Vector){0}; /* unlike adding zero, this changes no value and so costs nothing */
}

INLINE Vector vector_keep(Integers mask, Vector value)
{
    return (Vector)(mask & (Integers)value);
}

INLINE Vector vector_select(Integers mask, Vector if_set, Vector if_clear)
{
    return (Vector)((mask & (Integers)if_set) | (~mask & (Integers)if_clear));
}

/* a * b + c, rounded once where the instruction set can. */
INLINE Vector vector_fma(Vector a, Vector b, Vector c)
{
#if defined(X86)
    return X86(fmadd_ps)(a, b, c);
#elif LANES == 4 && defined(__aarch64__)
    return vfmaq_f32(c, a, b);
#else
    return a * b + c;
#endif
}

/* vector_fma that writes to the sum's own register. In an unrolled loop that uses all sixteen registers, GCC would
 * otherwise insert moves. */
INLINE Vector vector_accumulate(Vector a, Vector b, Vector sum)
{
#if defined(X86) && LANES == 8
    __asm__ volatile("vfmadd231ps %1, %2, %0" : "+x"(sum) : "x"(a), "x"(b));
    return sum;
#else
    return vector_fma(a, b, sum);
#endif
}

/* b where either is NaN. */
INLINE Vector vector_max(Vector a, Vector b)
{
#ifdef X86
    return X86(max_ps)(a, b);
#else
    return vector_select(a > b, a, b);
#endif
}

INLINE Vector vector_sqrt(Vector value)
{
#ifdef X86
    return X86(sqrt_ps)(value);
#else
    UNROLLED
    for (int i = 0; i < LANES; i++)
        value[i] = sqrtf(value[i]);
    return value;
#endif
}

/* The 64-bit products of the even lanes. */
INLINE Words words_multiply_even(Words a, Words b)
{
#ifdef X86
    return (Words)X86(mul_epu32)((X86Integers)a, (X86Integers)b);
#else
    return (Words)(((DoubleWords)a & UINT32_MAX) * ((DoubleWords)b & UINT32_MAX));
#endif
}

INLINE Words words_from_halves(const void *from)
{
    Halves halves;
    memcpy(&halves, from, sizeof halves);
#if defined(X86) && LANES == 16
    return (Words)_mm512_cvtepu16_epi32((__m256i)halves);
#elif defined(X86)
    return (Words)_mm256_cvtepu16_epi32((__m128i)halves);
#else
    return __builtin_convertvector(halves, Words);
#endif
}

INLINE Words words_from_bytes(const void *from)
{
#if defined(X86) && LANES == 16
    return (Words)_mm512_cvtepu8_epi32(_mm_loadu_si128(from));
#elif defined(X86)
    return (Words)_mm256_cvtepu8_epi32(_mm_loadl_epi64(from));
#else
    Bytes bytes;
    memcpy(&bytes, from, sizeof bytes);
    return __builtin_convertvector(bytes, Words);
#endif
}

/* Each lane of a and b holds two bf16. Adds both products to `sum`, the upper one first, as VDPBF16PS does. */
INLINE Vector vector_dot_pairs(Words a, Words b, Vector sum)
{
#if defined(X86) && LANES == 16
    return _mm512_dpbf16_ps(sum, (__m512bh)a, (__m512bh)b);
#else
    sum = vector_fma((Vector)(a & 0xffff0000), (Vector)(b & 0xffff0000), sum);
    return vector_fma((Vector)(a << 16), (Vector)(b << 16), sum);
#endif
}

/* bf16_from_float in the low half of each lane. */
INLINE Words vector_to_bf16(Vector value)
{
    const Words bits = (Words)value, is_nan = (Words)((Integers)(bits & 0x7fffffff) > 0x7f800000);
    return ((is_nan & 0x7fff0000) | (~is_nan & (bits + 0x7fff + (bits >> 16 & 1)))) >> 16;
}

#define EVEN_LANE(i) (2 * (i))
#define ODD_LANE(i) (2 * (i) + 1)

/* Makes an operand for vector_dot_pairs: a followed by b, in bf16, two adjacent values per lane. Like that function, it
 * needs AVX-512 BF16 in the AVX-512 build. */
INLINE Words vector_pair_neighbours(Vector a, Vector b)
{
#if defined(X86) && LANES == 16
    return (Words)_mm512_cvtne2ps_pbh(b, a);
#else
    const Words first = vector_to_bf16(a), second = vector_to_bf16(b);
    return words_shuffle(first, second, EVEN_LANE) | words_shuffle(first, second, ODD_LANE) << 16;
#endif
}

/* The same, but each lane holds that lane of a in its low half and of b in its high half. */
INLINE Words vector_pair_lanes(Vector a, Vector b)
{
#if defined(X86) && LANES == 16
    const Integers sources = LANE_NUMBERS | (LANE_NUMBERS + LANES) << 16;
    return (Words)_mm512_permutexvar_epi16((__m512i)sources, (__m512i)vector_pair_neighbours(a, b));
#else
    return vector_to_bf16(a) | vector_to_bf16(b) << 16;
#endif
}

INLINE float vector_sum(Vector value)
{
    UNROLLED
    for (int step = LANES / 2; step > 0; step /= 2) {
        UNROLLED
        for (int i = 0; i < step; i++)
            value[i] += value[i + step];
    }
    return value[0];
}

/* Interleaving the lower or upper halves of two vectors: lane by lane within each quad of lanes, and quad by quad. */
#define ZIP_LANES_LOW(i) ((i) / 4 * 4 + (i) % 4 / 2 + (i) % 2 * LANES)
#define ZIP_LANES_HIGH(i) (ZIP_LANES_LOW(i) + 2)
#define ZIP_QUADS_LOW(i) ((i) / 8 * 4 + (i) % 4 + (i) / 4 % 2 * LANES)
#define ZIP_QUADS_HIGH(i) (ZIP_QUADS_LOW(i) + LANES / 2)

/* Transposes each quad of four vectors as a 4 x 4 matrix. */
INLINE void words_transpose_quads(Words rows[4])
{
    UNROLLED
    for (int stage = 0; stage < 2; stage++) {
        const Words a = rows[0], b = rows[1], c = rows[2], d = rows[3];
        rows[0] = words_shuffle(a, c, ZIP_LANES_LOW);
        rows[1] = words_shuffle(a, c, ZIP_LANES_HIGH);
        rows[2] = words_shuffle(b, d, ZIP_LANES_LOW);
        rows[3] = words_shuffle(b, d, ZIP_LANES_HIGH);
    }
}

INLINE void words_transpose(Words rows[LANES])
{
    UNROLLED
    for (int i = 0; i < LANES; i += 4)
        words_transpose_quads(rows + i);
    UNROLLED
    for (int quads = LANES / 4; quads > 1; quads /= 2) {
        Words zipped[LANES];
        UNROLLED
        for (int i = 0; i < LANES / 2; i++) {
            zipped[i / 4 * 8 + i % 4] = words_shuffle(rows[i], rows[i + LANES / 2], ZIP_QUADS_LOW);
            zipped[i / 4 * 8 + i % 4 + 4] = words_shuffle(rows[i], rows[i + LANES / 2], ZIP_QUADS_HIGH);
        }
        UNROLLED
        for (int i = 0; i < LANES; i++)
            rows[i] = zipped[i];
    }
}

#endif
