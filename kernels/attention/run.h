#pragma once

#include "attention.h"

enum {
    MASKED = 0xFC00, // -inf as a half
    LEAD_CELLS = 8,  // how far ahead cells are prefetched
};

// Neighbouring tokens that see much the same cells, as in one sequence or on a shared prefix.
typedef struct {
    const Tensor *op;
    Tile tile;
    int64_t group;
    Range tokens;
    int64_t first_cell;
    bool is_ragged; // whether some of them do not see all of these cells
    int count;
    int cells[SPAN_CELLS]; // that any of them sees, from `first_cell`
    // Their keys, their values, and a guess at the next keys: memory in the order that it is read.
    const uint8_t *addresses[2 * SPAN_CELLS + LEAD_CELLS];
} Run;

// A token's mask, from the span's first cell on.
static inline const uint16_t *mask_of(const Run *run, int64_t token) {
    static const uint16_t none[SPAN_CELLS];
    const Tensor *mask = run->op->src[3];
    if (!mask) return none;
    return (uint16_t *)row_at(mask, token, 0, run->tile.slice % mask->ne[3]) + run->first_cell;
}

// Where some tokens' queries for a KV head are in the tile.
static inline Range queries_of(const Run *run, int64_t kv_head, Range tokens) {
    const int64_t base =
        (kv_head - run->tile.kv_heads.begin) * length(run->tile.tokens) - run->tile.tokens.begin;
    return (Range){(base + tokens.begin) * run->group, (base + tokens.end) * run->group};
}

// Takes the first of some tokens, while at most a third of the work would be on masked cells.
void find_run(Run *run, Range tokens);

void score_keys(const Run *run, Workspace work);
void add_values(const Run *run, Workspace work, float *results);
