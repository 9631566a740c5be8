// Attention of one tile of queries to one span of cells.
#include "run.h"

static float softcap(const Tensor *op) { return op->params[2].real; }

void prepare_queries(const Tensor *op, Tile tile, float *queries) {
    const Tensor *q = op->src[0];
    const int64_t group = group_size(op);
    // Scores come out as powers of two: for the softmax, or for the e^2x that a softcap's tanh
    // needs.
    const float scale = op->params[0].real * LOG2_E * (softcap(op) ? 2 / softcap(op) : 1);
    for (int64_t kv = tile.kv_heads.begin; kv < tile.kv_heads.end; kv++)
        for (int64_t token = tile.tokens.begin; token < tile.tokens.end; token++)
            for (int64_t head = kv * group; head < (kv + 1) * group; head++) {
                const float *query = row_at(q, token, head, tile.slice);
                for (int64_t d = 0; d < q->ne[0]; d += LANES, queries += LANES)
                    store(queries, load(query + d) * scale);
            }
}

// Turns scores into weights of at most 1.
static Softmax exponentiate(float *scores, const float *bias, int count, float cap) {
    for (int c = count; c % LANES; c++) scores[c] = 0; // masked, but must not be NaN
    if (cap)
        for (int c = 0; c < count; c += LANES) {
            const f32x8 power = power_of_two(-larger(splat(-126), -load(scores + c)));
            store(scores + c, (power - 1) / (power + 1) * (cap * LOG2_E)); // tanh
        }
    f32x8 tops = splat(-__builtin_inff());
    for (int c = 0; c < count; c += LANES) {
        const f32x8 biased = load(scores + c) + load(bias + c);
        store(scores + c, biased);
        tops = larger(tops, biased);
    }
    const float top = largest(larger(splat(-0x1p127f), tops));
    // Fixed point, so that the sum does not depend on which lanes the cells fall in.
    u32x8 sums = {0};
    for (int c = 0; c < count; c += LANES) {
        const f32x8 weights = power_of_two(load(scores + c) - top);
        store(scores + c, weights);
        sums += (u32x8)(weights + 1) - (u32x8)splat(1);
    }
    uint32_t sum = 0;
    UNROLLED (lane, LANES) sum += sums[lane];
    return (Softmax){top, sum * 0x1p-23f};
}

static void softmax(const Run *run, Workspace work, Softmax *results) {
    const bool is_dense = run->count && run->cells[run->count - 1] == run->count - 1;
    for (int64_t token = run->tokens.begin; token < run->tokens.end; token++) {
        const uint16_t *mask = mask_of(run, token);
        float bias[SPAN_CELLS];
        for (int c = 0; c < run->count; c += LANES) {
            uint16_t halves[LANES];
            if (is_dense && c + LANES <= run->count)
                memcpy(halves, mask + c, sizeof halves);
            else
                UNROLLED (i, LANES)
                    halves[i] = c + i < run->count ? mask[run->cells[c + i]] : MASKED;
            store(bias + c, from_halves(READ(u16x8, halves)) * LOG2_E);
        }
        for (int64_t kv = run->tile.kv_heads.begin; kv < run->tile.kv_heads.end; kv++) {
            const Range queries = queries_of(run, kv, (Range){token, token + 1});
            for (int64_t q = queries.begin; q < queries.end; q++)
                results[q] = run->count ? exponentiate(work.scores + q * SPAN_CELLS, bias,
                                                       run->count, softcap(run->op))
                                        : (Softmax){0};
        }
    }
}

static bool is_finite(const Run *run, const float *values) {
    f32x8 zeros = {0};
    for (int64_t kv = run->tile.kv_heads.begin; kv < run->tile.kv_heads.end; kv++) {
        const Range queries = queries_of(run, kv, run->tokens);
        for (int64_t i = queries.begin * run->op->ne[0]; i < queries.end * run->op->ne[0];
             i += LANES)
            zeros += load(values + i) * 0;
    }
    return sums_of(zeros, zeros, zeros, zeros)[0] == 0;
}

void attend_to_span(const Tensor *op, Tile tile, int64_t span, Workspace work, Partial partial) {
    Run run;
    run.op = op, run.tile = tile, run.group = group_size(op), run.first_cell = span * SPAN_CELLS;
    bool one_by_one = false;
    for (int64_t token = tile.tokens.begin; token < tile.tokens.end;) {
        find_run(&run, (Range){token, one_by_one ? token + 1 : tile.tokens.end});
        score_keys(&run, work);
        softmax(&run, work, partial.softmax);
        add_values(&run, work, partial.values);
        // A weight of 0 does not hide a NaN, and one sequence's overflow must not spoil another.
        if (run.is_ragged && !is_finite(&run, partial.values))
            one_by_one = true;
        else
            token = run.tokens.end;
    }
}
