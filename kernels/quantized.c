// Products with quantised weights: one tile for every type.
//
// A few inputs meet the weights as they are unpacked, in registers. For more, a strip is unpacked
// once into a panel that stays in L1. Integer sums are exact and float sums go block by block, so
// a result has the same bits either way.
#include "inputs.h"
#include "product.h"

enum {
    STRIP_VECTORS = STRIP_ROWS / LANES,
    TILE_INPUTS = 4,
    PANEL_VECTORS = 256, // of weights, for each eight rows
    PANEL_INPUTS = 256,
    STREAM_LEAD_BYTES = 256,
};

typedef struct {
    __m256i weights[PANEL_VECTORS];
    f32x8 floats[PANEL_VECTORS / 8];
    i32x8 integers[PANEL_VECTORS / 4];
    i32x8 mins[PANEL_VECTORS / 16];
} Panel;

typedef struct {
    Panel panels[STRIP_VECTORS];
    f32x8 totals[PANEL_INPUTS][STRIP_VECTORS];
} Scratch;

INLINE int values_per_lane(Format format) { return format.scheme == WIDE ? 2 : 4; }

INLINE Scales scales_in(Panel *panel, Format format, int block) {
    const int groups = format.values / format.group;
    const int floats = format.scheme == NESTED ? 2 : groups;
    return (Scales){panel->floats + block * floats, panel->integers + block * groups,
                    panel->mins + block * 4};
}

// The n-th vector of a block's weights. The compiler shares the unpacking between neighbours.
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
        UNROLLED (n, 4) mins += pair_products(_mm256_set1_epi32(input->sums[n]), scales.mins[n]);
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
        UNROLLED (g, groups) add_group(shape, source, block, g, inputs, nested, totals);
    } else {
        _Pragma("GCC unroll 1") for (int g = 0; g < groups; g++)
            add_group(shape, source, block, g, inputs, nested, totals);
    }
    if (format.scheme != NESTED) return;
    UNROLLED (v, shape.vectors)
        UNROLLED (i, shape.count)
            totals[i][v] =
                add_nested(format, scales_in(source.panels + v, format, source.in_panel),
                           (const NestedInput *)inputs[i] + block, nested[i][v], totals[i][v]);
}

// The lanes' rows are `apart` rows apart.
INLINE void write_rows(const Product *p, float *output, int64_t row, int64_t apart, f32x8 totals) {
    if (apart == 1 && row + LANES <= p->rows.end)
        store(output + row, totals);
    else
        UNROLLED (r, LANES)
            if (row + r * apart < p->rows.end) output[row + r * apart] = totals[r];
}

// One or two inputs wait for memory, which is quickest in several long streams: each lane then goes
// through an eighth of the rows. Otherwise the next eight rows are fetched meanwhile.
INLINE void multiply_directly(Type type, int count, const Product *p) {
    const Format format = format_of(type);
    const bool in_streams = count <= 2;
    const int64_t steps = ceil_div(length(p->rows), LANES), apart = in_streams ? steps : 1;
    const void *inputs[TILE_INPUTS];
    UNROLLED (i, count) inputs[i] = p->inputs[i];
    for (int64_t step = 0; step < steps; step++) {
        const int64_t row = p->rows.begin + step * (in_streams ? 1 : LANES);
        const uint8_t *rows[LANES];
        UNROLLED (r, LANES) rows[r] = weight_row(p, row + r * apart);
        f32x8 totals[TILE_INPUTS][STRIP_VECTORS] = {0};
        for (int64_t b = 0; b < p->columns / format.values; b++) {
            const size_t offset = b * format.bytes;
            if (in_streams)
                UNROLLED (r, LANES) prefetch(rows[r] + offset + STREAM_LEAD_BYTES, format.bytes);
            else
                prefetch(rows[0] + LANES * (p->stride + offset), LANES * format.bytes);
            Panel scales;
            const Source source = {.block = {rows, offset}, .panels = &scales};
            unpack_scales(type, source.block, scales_in(&scales, format, 0));
            add_block((Shape){type, 1, count, true}, source, b, inputs, totals);
        }
        UNROLLED (i, count) write_rows(p, p->outputs[i], row, apart, totals[i][0]);
    }
}

INLINE void fill_panel(Type type, const Product *p, int64_t row, Range blocks,
                       Panel *restrict panel) {
    const Format format = format_of(type);
    const int per_slice = 16 / values_per_lane(format);
    const uint8_t *rows[LANES];
    UNROLLED (r, LANES) rows[r] = weight_row(p, row + r);
    __m256i *weights = panel->weights;
    for (int64_t b = blocks.begin; b < blocks.end; b++) {
        const Block block = {rows, b * format.bytes};
        unpack_scales(type, block, scales_in(panel, format, b - blocks.begin));
        UNROLLED (s, format.values / 16) {
            const Slice slice = unpack_weights(type, block, s);
            UNROLLED (n, per_slice) *weights++ = lanes_of(format, slice, n);
        }
    }
}

INLINE void add_panels(Type type, int count, Panel *panels, Range blocks, Ahead *restrict ahead,
                       const void *const *restrict inputs, f32x8 totals[restrict][STRIP_VECTORS]) {
    for (int64_t b = blocks.begin; b < blocks.end; b++) {
        const Source source = {.panels = panels, .in_panel = b - blocks.begin, .ahead = ahead};
        add_block((Shape){type, STRIP_VECTORS, count, false}, source, b, inputs, totals);
    }
}

INLINE void multiply_strip(Type type, const Product *p, int64_t row, Range inputs, Scratch *s) {
    const Format format = format_of(type);
    const int64_t blocks = p->columns / format.values, count = inputs.end - inputs.begin;
    const int64_t width = PANEL_VECTORS * values_per_lane(format) / format.values;
    const uintptr_t next_strip = (uintptr_t)p->weights + (row + STRIP_ROWS) * p->stride;
    Ahead ahead = {next_strip, next_strip + STRIP_ROWS * p->stride};
    memset(s->totals, 0, count * sizeof *s->totals);
    for (int64_t b = 0; b < blocks; b += width) {
        const Range part = {b, min(b + width, blocks)};
        _Pragma("GCC unroll 1") for (int v = 0; v < STRIP_VECTORS; v++)
            fill_panel(type, p, row + v * LANES, part, s->panels + v);
        for (int64_t i = 0; i < count; i += TILE_INPUTS)
            WITH_CONSTANT(COUNT, count - i,
                          add_panels(type, COUNT, s->panels, part, &ahead,
                                     p->inputs + inputs.begin + i, s->totals + i));
    }
    for (int64_t i = 0; i < count; i++)
        UNROLLED (v, STRIP_VECTORS)
            write_rows(p, p->outputs[inputs.begin + i], row + v * LANES, 1, s->totals[i][v]);
}

INLINE void multiply(Type type, const Product *p, Scratch *scratch) {
    if (p->count <= TILE_INPUTS) {
        WITH_CONSTANT(COUNT, p->count, multiply_directly(type, COUNT, p));
        return;
    }
    for (int64_t first = 0; first < p->count; first += PANEL_INPUTS)
        for (int64_t row = p->rows.begin; row < p->rows.end; row += STRIP_ROWS)
            multiply_strip(type, p, row, (Range){first, min(first + PANEL_INPUTS, p->count)},
                           scratch);
}

#define DEFINE(type, ...)                                                                          \
    static __attribute__((noinline)) void multiply_##type(const Product *p, Scratch *scratch) {    \
        multiply(type, p, scratch);                                                                \
    }
EACH_FORMAT(DEFINE)

void multiply_quantized(const Product *product, void *scratch) {
#define CALL(name, ...)                                                                            \
    if (product->type == name) multiply_##name(product, scratch);
    EACH_FORMAT(CALL)
}

bool is_quantized(Type type) { return format_of(type).values > 0; }
size_t quantized_scratch_size(void) { return sizeof(Scratch); }
