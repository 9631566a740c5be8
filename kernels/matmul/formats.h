// The quantised types: how each one's blocks unpack.
//
// Weights stay as the file has them. Eight rows are unpacked together, so that each 32-bit lane
// belongs to one row and a product never has to be summed across lanes.
#pragma once

#include "simd.h"

typedef uint8_t u8x32 __attribute__((vector_size(32)));
typedef uint16_t u16x16 __attribute__((vector_size(32)));

// How weights meet inputs.
typedef enum {
    WIDE,   // signed weights as int16 × 12-bit inputs; both have a float scale for each 32
    NARROW, // unsigned weights × int8 inputs, summed in 16 bits; a float scale for each 32
    NESTED, // as NARROW, with an integer scale for each group and a float scale for each 256
} Scheme;

typedef struct {
    Scheme scheme;
    int values, bytes; // of a block
    int group;         // values that are summed before a scale applies
    int zero;          // the unsigned weight that stands for 0
    bool has_mins;
} Format;

// A group's sum must fit 16 bits: group / 2 × 127 × the largest |weight - zero|.
#define EACH_FORMAT(X)                                                                             \
    X(Q8_0, WIDE, 32, 34, 32, 0, false)                                                            \
    X(IQ4_NL, WIDE, 32, 18, 32, 0, false)                                                          \
    X(IQ4_XS, WIDE, 256, 136, 32, 0, false)                                                        \
    X(Q4_0, NARROW, 32, 18, 32, 8, false)                                                          \
    X(Q5_0, NARROW, 32, 22, 32, 16, false)                                                         \
    X(MXFP4, NARROW, 32, 17, 32, 12, false)                                                        \
    X(Q2_K, NESTED, 256, 84, 16, 0, true)                                                          \
    X(Q3_K, NESTED, 256, 110, 16, 4, false)                                                        \
    X(Q4_K, NESTED, 256, 144, 32, 0, true)                                                         \
    X(Q5_K, NESTED, 256, 176, 16, 0, true)                                                         \
    X(Q6_K, NESTED, 256, 210, 16, 32, false)

INLINE Format format_of(Type type) {
#define CASE(name, ...)                                                                            \
    case name: return (Format){__VA_ARGS__};
    switch (type) {
        EACH_FORMAT(CASE)
    default: return (Format){0};
    }
#undef CASE
}

// The same block of eight rows.
typedef struct {
    const uint8_t *const *rows;
    size_t offset;
} Block;

// Sixteen bytes of each row, four to a vector.
typedef struct {
    u8x32 quads[4];
} Slice;

// Where the scales of a block go.
typedef struct {
    f32x8 *floats;   // for each group, or with NESTED for the integer scales and for the mins
    i32x8 *integers; // for each group, in both halves of a lane
    i32x8 *mins;     // for each group, two to a lane
} Scales;

INLINE __m256i two_rows(Block block, int row, int at) {
    return _mm256_loadu2_m128i((const __m128i *)(block.rows[row + 4] + block.offset + at),
                               (const __m128i *)(block.rows[row] + block.offset + at));
}

INLINE Slice transposed(Block block, int at) {
    const __m256i a = two_rows(block, 0, at), b = two_rows(block, 1, at);
    const __m256i c = two_rows(block, 2, at), d = two_rows(block, 3, at);
    const __m256i ab0 = _mm256_unpacklo_epi32(a, b), ab1 = _mm256_unpackhi_epi32(a, b);
    const __m256i cd0 = _mm256_unpacklo_epi32(c, d), cd1 = _mm256_unpackhi_epi32(c, d);
    return (Slice){{(u8x32)_mm256_unpacklo_epi64(ab0, cd0), (u8x32)_mm256_unpackhi_epi64(ab0, cd0),
                    (u8x32)_mm256_unpacklo_epi64(ab1, cd1),
                    (u8x32)_mm256_unpackhi_epi64(ab1, cd1)}};
}

// Moves `count` bits of each byte from position `from` to position `to`, and clears the others.
INLINE u8x32 bits(u8x32 bytes, int from, int count, int to) {
    const u16x16 moved = from > to ? (u16x16)bytes >> (from - to) : (u16x16)bytes << (to - from);
    return (u8x32)moved & (uint8_t)(((1 << count) - 1) << to);
}

INLINE u8x32 look_up(__m128i table, u8x32 indices) {
    return (u8x32)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(table), (__m256i)indices);
}

// Two bytes of each lane, as unsigned 16-bit numbers.
INLINE i32x8 byte_pair(u8x32 lanes, int low, int high) {
    const u32x8 starts = (u32x8){0, 4, 8, 12, 0, 4, 8, 12} * 0x10001;
    const u32x8 indices = starts + (0x80008000 | high << 16 | low);
    return (i32x8)_mm256_shuffle_epi8((__m256i)lanes, (__m256i)indices);
}

// The first or second 16 bits of each lane, as a float.
INLINE f32x8 half_in(u8x32 lanes, int which) {
    const u8x32 order = {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15,
                         0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
    const __m256i sorted = _mm256_shuffle_epi8((__m256i)lanes, (__m256i)order);
    const __m256i joined = _mm256_permute4x64_epi64(sorted, 0xD8);
    return from_halves(
        (u16x8)(which ? _mm256_extracti128_si256(joined, 1) : _mm256_castsi256_si128(joined)));
}

// Scales

// An exponent byte, halved because the table below is doubled.
INLINE void mxfp4_scales(Block block, Scales scales) {
    const u32x8 exponent = (u32x8)transposed(block, 0).quads[0] & 0xFF;
    scales.floats[0] = (f32x8)(exponent << 23) * 0.5f;
}

// A half, 2 high bits for each of eight scales, then their 4 low bits.
INLINE void iq4_xs_scales(Block block, Scales scales) {
    const Slice head = transposed(block, 0);
    const f32x8 outer = half_in(head.quads[0], 0);
    UNROLLED (g, 8) {
        const u32x8 high = (u32x8)head.quads[0] >> (12 + 2 * g) & 0x30;
        const u32x8 low = (u32x8)head.quads[1] >> 4 * g & 0xF;
        scales.floats[g] = outer * CONVERT((i32x8)(high | low) - 32, f32x8);
    }
}

// Sixteen bytes with a scale in the low nibble and a min in the high one. Two halves end the block.
INLINE void q2_k_scales(Block block, Scales scales) {
    const Slice head = transposed(block, 0);
    UNROLLED (i, 2) scales.floats[i] = half_in(transposed(block, 68).quads[3], i);
    UNROLLED (g, 16) scales.integers[g] = byte_pair(bits(head.quads[g / 4], 0, 4, 0), g % 4, g % 4);
    UNROLLED (i, 8)
        scales.mins[i] = byte_pair(bits(head.quads[i / 2], 4, 4, 0), i % 2 * 2, i % 2 * 2 + 1);
}

// After the quants, the low nibbles of sixteen scales, then their 2 high bits, then a half.
INLINE void q3_k_scales(Block block, Scales scales) {
    const Slice tail = transposed(block, 92);
    scales.floats[0] = half_in(transposed(block, 94).quads[3], 1);
    UNROLLED (g, 16) {
        const u8x32 four =
            bits(tail.quads[1 + g / 4 % 2], g / 8 * 4, 4, 0) | bits(tail.quads[3], g / 4 * 2, 2, 4);
        scales.integers[g] = (i32x8)((u16x16)byte_pair(four, g % 4, g % 4) - 32);
    }
}

// Two halves, then eight scales and eight mins of 6 bits in twelve bytes.
INLINE void q4_q5_k_scales(Block block, int groups, Scales scales) {
    const Slice head = transposed(block, 0);
    const u8x32 a = head.quads[1], b = head.quads[2], c = head.quads[3];
    const u8x32 inner[2] = {bits(a, 0, 6, 0), bits(c, 0, 4, 0) | bits(a, 6, 2, 4)};
    const u8x32 mins[2] = {bits(b, 0, 6, 0), bits(c, 4, 4, 0) | bits(b, 6, 2, 4)};
    UNROLLED (i, 2) scales.floats[i] = half_in(head.quads[0], i);
    UNROLLED (g, groups) {
        const int i = g * 8 / groups;
        scales.integers[g] = byte_pair(inner[i / 4], i % 4, i % 4);
    }
    UNROLLED (pair, groups / 2) {
        const int i = 2 * pair * 8 / groups, j = (2 * pair + 1) * 8 / groups;
        scales.mins[pair] = byte_pair(mins[i / 4], i % 4, j % 4);
    }
}

// After the quants, sixteen signed bytes and a half.
INLINE void q6_k_scales(Block block, Scales scales) {
    const Slice inner = transposed(block, 192);
    scales.floats[0] = half_in(transposed(block, 194).quads[3], 1);
    UNROLLED (g, 16) {
        const u16x16 pair = (u16x16)byte_pair(inner.quads[g / 4] ^ 0x80, g % 4, g % 4);
        scales.integers[g] = (i32x8)(pair - 0x80);
    }
}

INLINE void unpack_scales(Type type, Block block, Scales scales) {
    switch (type) {
    case MXFP4: mxfp4_scales(block, scales); break;
    case IQ4_XS: iq4_xs_scales(block, scales); break;
    case Q2_K: q2_k_scales(block, scales); break;
    case Q3_K: q3_k_scales(block, scales); break;
    case Q4_K: q4_q5_k_scales(block, 8, scales); break;
    case Q5_K: q4_q5_k_scales(block, 16, scales); break;
    case Q6_K: q6_k_scales(block, scales); break;
    default: scales.floats[0] = half_in(transposed(block, 0).quads[0], 0);
    }
}

// Weights. Each routine gives values 16 × n to 16 × n + 15 of the block.

INLINE Slice nibbles(Block block, int at, int which) {
    Slice slice = transposed(block, at);
    UNROLLED (q, 4) slice.quads[q] = bits(slice.quads[q], 4 * which, 4, 0);
    return slice;
}

INLINE Slice with_bits(Slice low, Slice high, int from, int count, int to) {
    UNROLLED (q, 4) low.quads[q] |= bits(high.quads[q], from, count, to);
    return low;
}

INLINE Slice translated(Slice slice, __m128i table) {
    UNROLLED (q, 4) slice.quads[q] = look_up(table, slice.quads[q]);
    return slice;
}

INLINE Slice iq4_weights(Block block, int at, int n) {
    const __m128i levels =
        _mm_setr_epi8(-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113);
    return translated(nibbles(block, at + n / 2 * 16, n % 2), levels);
}

// The values of E2M1, doubled, plus 12.
INLINE Slice mxfp4_weights(Block block, int n) {
    const __m128i levels = _mm_setr_epi8(12, 13, 14, 15, 16, 18, 20, 24, 12, 11, 10, 9, 8, 6, 4, 0);
    return translated(nibbles(block, 1, n), levels);
}

// The fifth bits are one 32-bit number, in the order of the values.
INLINE Slice q5_0_weights(Block block, int n) {
    const u8x32 fifths = transposed(block, 2).quads[0];
    Slice slice = nibbles(block, 6, n);
    UNROLLED (q, 4) {
        const u8x32 pair = (u8x32)byte_pair(fifths, 2 * n + q / 2, 2 * n + q / 2);
        const u8x32 all = pair | (u8x32)((u16x16)pair << 8);
        const u8x32 own = (u8x32)((u32x8){0} + (0x08040201u << q % 2 * 4));
        slice.quads[q] |= (u8x32)((all & own) == own) & 0x10;
    }
    return slice;
}

// Each 32 bytes hold four times 32 values, from their lowest two bits up.
INLINE Slice q2_k_weights(Block block, int at, int n) {
    return with_bits((Slice){0}, transposed(block, at + n / 8 * 32 + n % 2 * 16), n % 8 / 2 * 2, 2,
                     0);
}

// Bit i of the first 32 bytes belongs to the i-th 32 values.
INLINE Slice q3_k_weights(Block block, int n) {
    return with_bits(q2_k_weights(block, 32, n), transposed(block, n % 2 * 16), n / 2, 1, 2);
}

// Each 32 bytes hold 32 values in their low nibbles, and the next 32 in their high ones.
INLINE Slice q4_k_weights(Block block, int at, int n) {
    return nibbles(block, at + n / 4 * 32 + n % 2 * 16, n / 2 % 2);
}

// Bit i of the 32 bytes before the nibbles belongs to the i-th 32 values.
INLINE Slice q5_k_weights(Block block, int n) {
    return with_bits(q4_k_weights(block, 48, n), transposed(block, 16 + n % 2 * 16), n / 2, 1, 4);
}

// Each half of the block has 64 bytes of nibbles, and from byte 128 on, 32 of bit pairs.
INLINE Slice q6_k_weights(Block block, int n) {
    const int half = n / 8, i = n % 8;
    const Slice low = nibbles(block, half * 64 + i % 4 * 16, i / 4);
    return with_bits(low, transposed(block, 128 + half * 32 + i % 2 * 16), i / 2 * 2, 2, 4);
}

INLINE Slice unpack_weights(Type type, Block block, int n) {
    switch (type) {
    case Q4_0: return nibbles(block, 2, n);
    case Q5_0: return q5_0_weights(block, n);
    case MXFP4: return mxfp4_weights(block, n);
    case IQ4_NL: return iq4_weights(block, 2, n);
    case IQ4_XS: return iq4_weights(block, 8, n);
    case Q2_K: return q2_k_weights(block, 16, n);
    case Q3_K: return q3_k_weights(block, n);
    case Q4_K: return q4_k_weights(block, 16, n);
    case Q5_K: return q5_k_weights(block, n);
    case Q6_K: return q6_k_weights(block, n);
    default: return transposed(block, 2 + 16 * n);
    }
}

// The order in which to unpack a block's groups. It puts those together that share bytes, so that
// these need not wait in memory.
INLINE int nth_group(Type type, int i) {
    if (format_of(type).group != 16) return i;
    if (type == Q6_K) i = (i & ~3) | (i & 1) << 1 | (i & 2) >> 1;
    return i % 8 * 2 + i / 8;
}
