// The register tile for dot products of float rows, in attention and in unquantised matrices.
#pragma once

#include "simd.h"

enum { DOT_ROWS = 4, MOST_DOT_INPUTS = 4 };

// Three inputs fill the registers. A last four are still better taken together than as 3 and 1.
INLINE int inputs_for_tile(int64_t left) { return left <= MOST_DOT_INPUTS ? left : 3; }

// products[i][r] is inputs[i] · rows[r]. A product's bits do not depend on the tile's shape.
INLINE void dot_tile(Type type, int count, const float *const *inputs, const void *const *rows,
                     int64_t length, f32x4 *products) {
    f32x8 sums[MOST_DOT_INPUTS][DOT_ROWS] = {0};
    const int at_once = count <= 3 ? DOT_ROWS : DOT_ROWS / 2;
    UNROLLED (pass, DOT_ROWS / at_once) {
        int64_t k = 0;
        do {
            UNROLLED (offset, at_once) {
                const int r = pass * at_once + offset;
                const f32x8 row = load_as(type, rows[r], k);
                UNROLLED (i, count) sums[i][r] = mul_add(row, load(inputs[i] + k), sums[i][r]);
            }
        } while ((k += LANES) < length);
    }
    UNROLLED (i, count) products[i] = sums_of(sums[i][0], sums[i][1], sums[i][2], sums[i][3]);
}
