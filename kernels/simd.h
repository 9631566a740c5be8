// Vectors of eight floats: one AVX2 register, or two of NEON.
#pragma once

#include <string.h>

#include "kernel.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

// Tiles are written once, and take their shape and type as arguments that become constants.
#define INLINE static inline __attribute__((always_inline))
#ifdef __clang__
#define UNROLLED(i, count) _Pragma("clang loop unroll(full)") for (int i = 0; i < (count); i++)
#else
#define UNROLLED(i, count) for (int i = 0; i < (count); i++)
#endif
#define ROLLED(i, count) _Pragma("GCC unroll 1") for (int i = 0; i < (count); i++)

// Runs `call` with `constant` equal to `count`, which is from 1 to 4.
#define WITH_CONSTANT(constant, count, call)                                                       \
    switch (count) {                                                                               \
    case 1: {                                                                                      \
        enum { constant = 1 };                                                                     \
        call;                                                                                      \
    } break;                                                                                       \
    case 2: {                                                                                      \
        enum { constant = 2 };                                                                     \
        call;                                                                                      \
    } break;                                                                                       \
    case 3: {                                                                                      \
        enum { constant = 3 };                                                                     \
        call;                                                                                      \
    } break;                                                                                       \
    default: {                                                                                     \
        enum { constant = 4 };                                                                     \
        call;                                                                                      \
    }                                                                                              \
    }

enum { LANES = 8 };

typedef float f32x4 __attribute__((vector_size(16)));
typedef float f32x8 __attribute__((vector_size(32)));
typedef int32_t i32x8 __attribute__((vector_size(32)));
typedef uint32_t u32x8 __attribute__((vector_size(32)));
typedef uint16_t u16x8 __attribute__((vector_size(16)));

#define SHUFFLE __builtin_shufflevector
#define CONVERT __builtin_convertvector
#define READ(type, address)                                                                        \
    ({                                                                                             \
        type value_;                                                                               \
        memcpy(&value_, address, sizeof value_);                                                   \
        value_;                                                                                    \
    })

INLINE f32x8 load(const float *from) { return READ(f32x8, from); }
INLINE void store(float *to, f32x8 v) { memcpy(to, &v, sizeof v); }
INLINE f32x8 splat(float x) { return (f32x8){x, x, x, x, x, x, x, x}; }

INLINE void prefetch(const uint8_t *start, int bytes) {
    for (int at = 0; at < bytes; at += CACHE_LINE) __builtin_prefetch(start + at, 0, 2);
}

// Memory that is wanted next. Tiles fetch it bit by bit, since a burst would stall them.
typedef struct {
    uintptr_t next, end;
} Ahead;

INLINE void fetch(Ahead *ahead, int bytes) {
    if (ahead->next >= ahead->end) return;
    prefetch((const uint8_t *)ahead->next, bytes);
    ahead->next += bytes;
}

#ifdef __AVX2__
INLINE f32x8 mul_add(f32x8 a, f32x8 b, f32x8 c) { return _mm256_fmadd_ps(a, b, c); }
INLINE f32x8 larger(f32x8 a, f32x8 b) { return _mm256_max_ps(a, b); }
INLINE f32x8 from_halves(u16x8 halves) { return _mm256_cvtph_ps((__m128i)halves); }
INLINE f32x8 from_bytes(const void *bytes) {
    return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadu_si64(bytes)));
}
// One bit for each of eight halves that differs from `value`.
INLINE unsigned bits_unequal(u16x8 halves, uint16_t value) {
    const __m128i unequal = (__m128i)(halves != value);
    return _mm_movemask_epi8(_mm_packs_epi16(unequal, _mm_setzero_si128()));
}
#else
typedef _Float16 f16x8 __attribute__((vector_size(16)));
typedef int8_t i8x8 __attribute__((vector_size(8)));
INLINE f32x8 mul_add(f32x8 a, f32x8 b, f32x8 c) { return __builtin_elementwise_fma(a, b, c); }
INLINE f32x8 larger(f32x8 a, f32x8 b) { return __builtin_elementwise_maximum(a, b); }
INLINE f32x8 from_halves(u16x8 halves) { return CONVERT((f16x8)halves, f32x8); }
INLINE f32x8 from_bytes(const void *bytes) { return CONVERT(READ(i8x8, bytes), f32x8); }
INLINE unsigned bits_unequal(u16x8 halves, uint16_t value) {
    return __builtin_reduce_add((u16x8)(halves != value) & (u16x8){1, 2, 4, 8, 16, 32, 64, 128});
}
#endif

INLINE float from_half(const void *half) { return from_halves((u16x8){READ(uint16_t, half)})[0]; }

// Eight elements of a row of F32, F16 or BF16.
INLINE f32x8 load_as(Type type, const void *row, int64_t first) {
    if (type == F32) return load((const float *)row + first);
    const u16x8 bits = READ(u16x8, (const uint16_t *)row + first);
    return type == F16 ? from_halves(bits) : (f32x8)(CONVERT(bits, u32x8) << 16);
}

INLINE float largest(f32x8 v) {
    v = larger(v, SHUFFLE(v, v, 4, 5, 6, 7, 0, 1, 2, 3));
    v = larger(v, SHUFFLE(v, v, 2, 3, 0, 1, 6, 7, 4, 5));
    return larger(v, SHUFFLE(v, v, 1, 0, 3, 2, 5, 4, 7, 6))[0];
}

// Hides how a vector was made from the optimiser.
#ifdef __AVX2__
#define OPAQUE(v) __asm__("" : "+x"(v))
#else
#define OPAQUE(v)
#endif

// Or the compiler makes these horizontal additions, which are slower.
INLINE f32x8 plain_sum(f32x8 a, f32x8 b) {
    OPAQUE(a);
    OPAQUE(b);
    return a + b;
}

// The sum of each vector's lanes. All four are added in the same order.
INLINE f32x4 sums_of(f32x8 a, f32x8 b, f32x8 c, f32x8 d) {
    a = plain_sum(SHUFFLE(a, b, 0, 1, 10, 11, 4, 5, 14, 15),
                  SHUFFLE(a, b, 2, 3, 8, 9, 6, 7, 12, 13));
    c = plain_sum(SHUFFLE(c, d, 0, 1, 10, 11, 4, 5, 14, 15),
                  SHUFFLE(c, d, 2, 3, 8, 9, 6, 7, 12, 13));
    a = plain_sum(SHUFFLE(a, c, 0, 2, 8, 10, 4, 6, 12, 14),
                  SHUFFLE(a, c, 1, 3, 9, 11, 5, 7, 13, 15));
    return SHUFFLE(a, a, 0, 1, 2, 3) + SHUFFLE(a, a, 4, 5, 6, 7);
}

#define LOG2_E 1.44269504f

// 2^x for x below 128, within 3e-7. It is exactly 1 at 0, and exactly 0 from -127 down.
INLINE f32x8 power_of_two(f32x8 x) {
    x = larger(splat(-127), x);
    const f32x8 rounder = splat(0x1.8p23f + 127); // leaves a biased exponent in the low bits
    const f32x8 whole = x + rounder, fraction = x - (whole - rounder);
    f32x8 series = mul_add(splat(1.32647272e-3f), fraction, splat(9.67151298e-3f));
    series = mul_add(series, fraction, splat(5.55073374e-2f));
    series = mul_add(series, fraction, splat(2.40222421e-1f));
    series = mul_add(series, fraction, splat(6.93146978e-1f));
    series = mul_add(series, fraction, splat(1));
    return series * (f32x8)((u32x8)whole << 23);
}
