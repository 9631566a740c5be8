// Products with F32, F16 and BF16 weights. The inputs stay float32.
#include "dots.h"
#include "product.h"

enum { CACHED_WEIGHT_BYTES = 128 << 10 }; // stay in L2 while all inputs pass over them

bool is_float(Type type) { return type == F32 || type == F16 || type == BF16; }

// A tile's rows are `apart` rows apart.
INLINE void multiply_rows(Type type, int count, const Product *p, Range rows, int64_t apart,
                          int64_t first) {
    const float *inputs[MOST_DOT_INPUTS];
    UNROLLED (i, count) inputs[i] = p->inputs[first + i];
    for (int64_t step = 0; step < ceil_div(length(rows), DOT_ROWS); step++) {
        const int64_t row = rows.begin + step * (apart == 1 ? DOT_ROWS : 1);
        const void *weights[DOT_ROWS];
        UNROLLED (r, DOT_ROWS) weights[r] = weight_row(p, row + r * apart);
        f32x4 products[MOST_DOT_INPUTS];
        dot_tile(type, count, inputs, weights, p->columns, products);
        UNROLLED (i, count) {
            float *output = p->outputs[first + i] + row;
            if (apart == 1 && row + DOT_ROWS <= rows.end)
                memcpy(output, &products[i], sizeof products[i]);
            else
                UNROLLED (r, DOT_ROWS)
                    if (row + r * apart < rows.end) output[r * apart] = products[i][r];
        }
    }
}

INLINE void multiply(Type type, const Product *p) {
    // A single pass waits for memory, which is quickest in several long streams.
    const bool in_streams = p->count <= MOST_DOT_INPUTS;
    const int64_t steps = in_streams ? ceil_div(length(p->rows), DOT_ROWS)
                                     : ceil_div(CACHED_WEIGHT_BYTES, DOT_ROWS * p->stride);
    for (int64_t row = p->rows.begin; row < p->rows.end; row += steps * DOT_ROWS) {
        const Range rows = {row, min(row + steps * DOT_ROWS, p->rows.end)};
        for (int64_t first = 0, count; first < p->count; first += count) {
            count = inputs_for_tile(p->count - first);
            WITH_CONSTANT(COUNT, count,
                          multiply_rows(type, COUNT, p, rows, in_streams ? steps : 1, first));
        }
    }
}

void multiply_floats(const Product *product) {
    switch (product->type) {
    case F16: multiply(F16, product); break;
    case BF16: multiply(BF16, product); break;
    default: multiply(F32, product);
    }
}
