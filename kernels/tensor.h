// ggml's tensors, as both pinned builds lay them out.
#pragma once

#include <stddef.h>
#include <stdint.h>

// GGUF files fix these numbers.
typedef enum {
    F32 = 0,
    F16 = 1,
    Q4_0 = 2,
    Q5_0 = 6,
    Q8_0 = 8,
    Q2_K = 10,
    Q3_K = 11,
    Q4_K = 12,
    Q5_K = 13,
    Q6_K = 14,
    IQ4_NL = 20,
    IQ4_XS = 23,
    BF16 = 30,
    MXFP4 = 39,
} Type;

// The fields of ggml_tensor up to the last one that a kernel reads.
typedef struct Tensor {
    Type type;
    void *buffer;
    int64_t ne[4]; // elements in each dimension
    size_t nb[4];  // strides in bytes
    int op;
    union {
        int32_t integer;
        float real;
    } params[16];
    int32_t flags;
    struct Tensor *src[10];
    struct Tensor *view_src;
    size_t view_offset;
    uint8_t *data;
} Tensor;

static inline void *row_at(const Tensor *tensor, int64_t i1, int64_t i2, int64_t i3) {
    return tensor->data + i1 * tensor->nb[1] + i2 * tensor->nb[2] + i3 * tensor->nb[3];
}

static inline int64_t row_count(const Tensor *tensor) {
    return tensor->ne[1] * tensor->ne[2] * tensor->ne[3];
}

static inline void *nth_row(const Tensor *tensor, int64_t n) {
    const int64_t plane = n / tensor->ne[1];
    return row_at(tensor, n % tensor->ne[1], plane % tensor->ne[2], plane / tensor->ne[2]);
}
