// One matrix times some inputs: the piece of a matrix multiplication that a thread does alone.
#pragma once

#include "kernel.h"

enum { STRIP_ROWS = 16 }; // threads divide a matrix in multiples of this

typedef struct {
    Type type;
    const uint8_t *weights;
    size_t stride;
    int64_t columns;
    Range rows;
    int64_t count;
    const void *const *inputs;
    float *const *outputs; // for each input, where the result for row 0 goes
} Product;

// A tile that reaches past the last row computes that row again.
static inline const uint8_t *weight_row(const Product *product, int64_t row) {
    return product->weights + min(row, product->rows.end - 1) * product->stride;
}

// Inputs are rows of floats.
bool is_float(Type type);
void multiply_floats(const Product *product);

// Inputs come from `quantize_input`.
bool is_quantized(Type type);
size_t quantized_input_size(Type weights, int64_t columns);
void quantize_input(Type weights, const float *input, int64_t columns, void *quantized);
size_t quantized_scratch_size(void);
void multiply_quantized(const Product *product, void *scratch);
