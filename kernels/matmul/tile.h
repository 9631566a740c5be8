// The register tile for quantised weights. Every type and every step size runs this code.
#pragma once

#include "inputs.h"
#include "product.h"

enum {
    STRIP_VECTORS = STRIP_ROWS / LANES,
    TILE_INPUTS = 4,
    PANEL_VECTORS = 256,
};

// Some blocks of eight rows, unpacked.
typedef struct {
    __m256i weights[PANEL_VECTORS];
    f32x8 floats[PANEL_VECTORS / 8];
    i32x8 integers[PANEL_VECTORS / 4];
    i32x8 mins[PANEL_VECTORS / 8];
} Panel;

INLINE int values_per_lane(Format format) { return format.scheme == WIDE ? 2 : 4; }

INLINE Scales scales_in(Panel *panel, Format format, int block) {
    const int groups = format.values / format.group;
    const int floats = format.scheme == NESTED ? 2 : groups;
    return (Scales){panel->floats + block * floats, panel->integers + block * groups,
                    panel->mins + block * groups / 2};
}

// The n-th vector of a slice. Wide weights are its even or odd bytes, times 256.
INLINE __m256i lanes_of(Format format, Slice slice, int n) {
    if (format.scheme != WIDE) return (__m256i)slice.quads[n];
    const u16x16 bytes = (u16x16)slice.quads[n / 2];
    return (__m256i)(n % 2 ? bytes & 0xFF00 : bytes << 8);
}

INLINE __m256i accumulate(Format format, __m256i sum, __m256i weights, Word input) {
    const __m256i inputs = _mm256_set1_epi32(input);
    sum = format.scheme == WIDE ? _mm256_add_epi32(sum, _mm256_madd_epi16(weights, inputs))
                                : _mm256_add_epi16(sum, _mm256_maddubs_epi16(weights, inputs));
    OPAQUE(sum); // or the compiler reorders the sums and runs out of registers
    return sum;
}

INLINE i32x8 pair_products(__m256i a, i32x8 b) { return (i32x8)_mm256_madd_epi16(a, (__m256i)b); }

// The part of an input that meets one group of weights.
typedef struct {
    float scale;
    Word start;
    const Word *values;
} Group;

INLINE Group group_in(Format format, const void *input, int64_t block, int group) {
    const int64_t n = block * (format.values / format.group) + group;
    const WideInput *wide = input;
    const NarrowInput *narrow = input;
    const NestedInput *nested = input;
    switch (format.scheme) {
    case WIDE: return (Group){wide[n].scale, 0, wide[n].values};
    case NARROW: return (Group){narrow[n].scale, narrow[n].start, narrow[n].values};
    default:
        return (Group){nested[block].scale, format.zero ? nested[block].starts[group] : 0,
                       nested[block].values + group * format.group / 4};
    }
}

typedef struct {
    Type type;
    int vectors, count; // of eight rows, and of inputs
    bool is_direct;     // whether weights come from `block`, and not from panels
} Shape;

typedef struct {
    Block block;
    Panel *panels;
    int in_panel; // the block's place there
    Ahead *ahead;
} Source;

// One group of weights times the inputs, before any scale.
INLINE void sum_group(Shape shape, Source source, int group, const Group *inputs,
                      __m256i sums[][STRIP_VECTORS]) {
    const Format format = format_of(shape.type);
    const int per_slice = 16 / values_per_lane(format), slices = format.group / 16;
    UNROLLED (i, shape.count)
        UNROLLED (v, shape.vectors) sums[i][v] = _mm256_set1_epi32(inputs[i].start);
    UNROLLED (s, slices) {
        const int slice = group * slices + s;
        const Slice unpacked =
            shape.is_direct ? unpack_weights(shape.type, source.block, slice) : (Slice){0};
        UNROLLED (n, per_slice) {
            const int at = (source.in_panel * format.values / 16 + slice) * per_slice + n;
            __m256i weights[STRIP_VECTORS];
            UNROLLED (v, shape.vectors)
                weights[v] =
                    shape.is_direct ? lanes_of(format, unpacked, n) : source.panels[v].weights[at];
            UNROLLED (i, shape.count)
                UNROLLED (v, shape.vectors)
                    sums[i][v] = accumulate(format, sums[i][v], weights[v],
                                            inputs[i].values[s * per_slice + n]);
        }
    }
}

INLINE void add_group(Shape shape, Source source, int64_t block, int group,
                      const void *const *inputs, i32x8 nested[][STRIP_VECTORS],
                      f32x8 totals[][STRIP_VECTORS]) {
    const Format format = format_of(shape.type);
    // At this pace, the first two tiles of inputs fetch the whole next strip.
    if (source.ahead)
        fetch(source.ahead, STRIP_ROWS * format.bytes * format.group / format.values / 2);
    Group groups[TILE_INPUTS];
    UNROLLED (i, shape.count) groups[i] = group_in(format, inputs[i], block, group);
    __m256i sums[TILE_INPUTS][STRIP_VECTORS];
    sum_group(shape, source, group, groups, sums);
    UNROLLED (v, shape.vectors) {
        const Scales scales = scales_in(source.panels + v, format, source.in_panel);
        UNROLLED (i, shape.count) {
            if (format.scheme == NESTED) {
                nested[i][v] += pair_products(sums[i][v], scales.integers[group]);
                continue;
            }
            const i32x8 sum = format.scheme == WIDE
                                  ? (i32x8)sums[i][v]
                                  : pair_products(sums[i][v], (i32x8)_mm256_set1_epi16(1));
            totals[i][v] =
                mul_add(CONVERT(sum, f32x8), scales.floats[group] * groups[i].scale, totals[i][v]);
        }
    }
}

INLINE f32x8 add_nested(Format format, Scales scales, const NestedInput *input, i32x8 sum,
                        f32x8 total) {
    f32x8 scaled = CONVERT(sum, f32x8) * scales.floats[0];
    if (format.has_mins) {
        i32x8 mins = {0};
        UNROLLED (n, format.values / format.group / 2)
            mins += pair_products(_mm256_set1_epi32(input->sums[n]), scales.mins[n]);
        scaled = mul_add(CONVERT(mins, f32x8), -scales.floats[1], scaled);
    }
    return mul_add(scaled, splat(input->scale), total);
}

// The tile: adds one block of some rows, times some inputs, to the totals.
INLINE void add_block(Shape shape, Source source, int64_t block, const void *const *inputs,
                      f32x8 totals[][STRIP_VECTORS]) {
    const Format format = format_of(shape.type);
    const int groups = format.values / format.group;
    i32x8 nested[TILE_INPUTS][STRIP_VECTORS] = {0};
    if (shape.is_direct) {
        UNROLLED (i, groups)
            add_group(shape, source, block, nth_group(shape.type, i), inputs, nested, totals);
    } else {
        ROLLED (g, groups) add_group(shape, source, block, g, inputs, nested, totals);
    }
    if (format.scheme != NESTED) return;
    UNROLLED (v, shape.vectors)
        UNROLLED (i, shape.count)
            totals[i][v] =
                add_nested(format, scales_in(source.panels + v, format, source.in_panel),
                           (const NestedInput *)inputs[i] + block, nested[i][v], totals[i][v]);
}
