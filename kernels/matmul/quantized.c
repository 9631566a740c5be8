// Products with quantised weights.
//
// A few inputs meet the weights as they are unpacked, in registers. For more, a strip is unpacked
// once into a panel that stays in L1. Integer sums are exact and float sums go block by block, so
// a result has the same bits either way.
#include "tile.h"

enum { PANEL_INPUTS = 256, STREAM_LEAD_BYTES = 256 };

typedef struct {
    Panel panels[STRIP_VECTORS];
    f32x8 totals[PANEL_INPUTS][STRIP_VECTORS];
} Scratch;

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
        UNROLLED (i, format.values / 16) {
            const int s = nth_group(type, i);
            const Slice slice = unpack_weights(type, block, s);
            UNROLLED (n, per_slice) weights[s * per_slice + n] = lanes_of(format, slice, n);
        }
        weights += format.values / values_per_lane(format);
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
        ROLLED (v, STRIP_VECTORS) fill_panel(type, p, row + v * LANES, part, s->panels + v);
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

// A function for each type, in which the type is a constant.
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
