// Attention goes span by span: 128 cells give each query a partial result, and these are merged in
// the order of the cells. Within a span, cells that a query does not see add exactly nothing. So a
// query's result has the same bits whatever the step's size and the number of threads.
#pragma once

#include "simd.h"

enum { SPAN_CELLS = 128 };

// The queries that read keys and values together: some tokens, for some KV heads.
typedef struct {
    int64_t slice; // the fourth dimension
    Range tokens, kv_heads;
} Tile;

// With scores in powers of two.
typedef struct {
    float top, sum;
} Softmax;

// One entry for each query of a tile, ordered by KV head, then token, then head. Where a query
// sees no cell, its sum is 0 and its values are not written.
typedef struct {
    Softmax *softmax;
    float *values; // not yet divided by the sum
} Partial;

typedef struct {
    float *queries; // scaled, and in the order of a Partial
    float *scores;  // SPAN_CELLS for each query
    float *staged;  // STAGED_CELLS keys or values
} Workspace;

enum { STAGED_CELLS = 64 };

// How many heads share a KV head.
static inline int64_t group_size(const Tensor *op) { return op->src[0]->ne[2] / op->src[1]->ne[2]; }

bool is_cache_type(Type type);
void prepare_queries(const Tensor *op, Tile tile, float *queries);
void attend_to_span(const Tensor *op, Tile tile, int64_t span, Workspace work, Partial partial);
