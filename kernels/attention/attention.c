// Flash attention: divides queries into tiles, shares them out, and merges their spans.
#include "attention.h"

enum {
    MOST_TILE_QUERIES = 256,
    LEAST_TILE_QUERIES = 128,          // where a step is cut up for more threads
    TILES_PER_THREAD = 4,              // with fewer, threads share the spans of each tile
    WAVE_BYTES_PER_THREAD = 512 << 10, // of partial results, before they are merged
};

typedef struct {
    int64_t tile_tokens, tile_heads, tile_queries;
    int64_t token_tiles, head_tiles, tiles, spans;
    int64_t wave; // spans that are computed before they are merged, or 0 if tiles are not shared
} Plan;

typedef struct {
    _Atomic int64_t *next;
    Softmax *merged; // for each row of the result, which itself holds the merged values
    Partial shared, own;
    Workspace work;
} Scratch;

static Plan plan_for(const Tensor *op, int threads) {
    const Tensor *q = op->src[0], *k = op->src[1], *cell_rows = op->src[5];
    const int64_t group = group_size(op), tokens = q->ne[1];
    Plan p = {.spans = ceil_div(cell_rows ? cell_rows->ne[0] : k->ne[1], SPAN_CELLS)};
    const int64_t share = tokens * q->ne[2] / (TILES_PER_THREAD * threads);
    const int64_t queries = max(LEAST_TILE_QUERIES, min(share, MOST_TILE_QUERIES));
    p.token_tiles = ceil_div(tokens, ceil_div(queries, group));
    p.tile_tokens = ceil_div(tokens, p.token_tiles);
    p.head_tiles = ceil_div(k->ne[2], ceil_div(queries, p.tile_tokens * group));
    p.tile_heads = ceil_div(k->ne[2], p.head_tiles);
    p.tile_queries = p.tile_tokens * p.tile_heads * group;
    p.tiles = p.token_tiles * p.head_tiles * q->ne[3];
    const int64_t span_bytes = p.tiles * p.tile_queries * op->ne[0] * sizeof(float);
    if (threads > 1 && p.tiles < TILES_PER_THREAD * threads)
        p.wave = min(p.spans, WAVE_BYTES_PER_THREAD * (int64_t)threads / span_bytes);
    return p;
}

static Partial take_partials(Arena *arena, const Tensor *op, int64_t queries) {
    Softmax *softmax = take(arena, queries * sizeof(Softmax));
    return (Partial){softmax, take(arena, queries * op->ne[0] * sizeof(float))};
}

static Scratch lay_out(const Tensor *op, const Plan *p, Arena *arena, const Thread *thread) {
    const size_t key = op->src[1]->ne[0] * sizeof(float), value = op->ne[0] * sizeof(float);
    Scratch s;
    s.next = take(arena, sizeof *s.next);
    s.merged = take(arena, row_count(op) * sizeof(Softmax));
    s.shared = take_partials(arena, op, p->wave * p->tiles * p->tile_queries);
    s.own.softmax = take_own(arena, p->tile_queries * sizeof(Softmax), thread);
    s.own.values = take_own(arena, p->tile_queries * value, thread);
    s.work.queries = take_own(arena, p->tile_queries * key, thread);
    s.work.scores = take_own(arena, p->tile_queries * SPAN_CELLS * sizeof(float), thread);
    s.work.staged = take_own(arena, STAGED_CELLS * max(key, value), thread);
    return s;
}

// The last tokens come first. They see most cells, so the small tiles are left to even things out.
static Tile nth_tile(const Tensor *op, const Plan *p, int64_t n) {
    const int64_t heads = n % p->head_tiles * p->tile_heads;
    const int64_t tokens =
        (p->token_tiles - 1 - n / p->head_tiles % p->token_tiles) * p->tile_tokens;
    return (Tile){n / p->head_tiles / p->token_tiles,
                  {tokens, min(tokens + p->tile_tokens, op->ne[2])},
                  {heads, min(heads + p->tile_heads, op->src[1]->ne[2])}};
}

static int64_t query_count(const Tensor *op, Tile tile) {
    return length(tile.tokens) * length(tile.kv_heads) * group_size(op);
}

// The row of the result for a tile's n-th query.
static int64_t result_row(const Tensor *op, Tile tile, int n) {
    const int group = group_size(op), tokens = length(tile.tokens);
    const int64_t head = (tile.kv_heads.begin + n / group / tokens) * group + n % group;
    return (tile.slice * op->ne[2] + tile.tokens.begin + n / group % tokens) * op->ne[1] + head;
}

static float *values_in(const Tensor *op, int64_t row) {
    return (float *)op->data + row * op->ne[0];
}

// A sink takes its share of the softmax, and adds no value.
static void begin_row(const Tensor *op, const Scratch *s, int64_t row) {
    const Tensor *sinks = op->src[4];
    s->merged[row] = sinks ? (Softmax){((float *)sinks->data)[row % op->ne[1]] * LOG2_E, 1}
                           : (Softmax){-__builtin_inff(), 0};
    memset(values_in(op, row), 0, op->ne[0] * sizeof(float));
}

static void merge(const Tensor *op, const Scratch *s, int64_t row, Partial partial, int64_t n) {
    const Softmax old = s->merged[row], new = partial.softmax[n];
    if (!new.sum) return;
    const float top = old.top > new.top ? old.top : new.top;
    const f32x8 shares = power_of_two((f32x8){old.top - top, new.top - top});
    s->merged[row] = (Softmax){top, old.sum * shares[0] + new.sum * shares[1]};
    float *values = values_in(op, row);
    const float *added = partial.values + n * op->ne[0];
    for (int64_t d = 0, size = op->ne[0]; d < size; d += LANES)
        store(values + d, mul_add(load(added + d), splat(shares[1]), load(values + d) * shares[0]));
}

static void end_row(const Tensor *op, const Scratch *s, int64_t row) {
    const float sum = s->merged[row].sum, scale = sum ? 1 / sum : 0;
    float *values = values_in(op, row);
    for (int64_t d = 0; d < op->ne[0]; d += LANES) store(values + d, load(values + d) * scale);
}

static void restart_claims(const Scratch *s, const Thread *thread) {
    if (thread->index == 0) atomic_store(s->next, 0);
    wait_for_team(thread);
}

static void share_tiles(const Tensor *op, const Plan *p, const Scratch *s, const Thread *thread) {
    restart_claims(s, thread);
    for (int64_t n; (n = atomic_fetch_add(s->next, 1)) < p->tiles;) {
        const Tile tile = nth_tile(op, p, n);
        const int queries = query_count(op, tile);
        prepare_queries(op, tile, s->work.queries);
        for (int q = 0; q < queries; q++) begin_row(op, s, result_row(op, tile, q));
        for (int64_t span = 0; span < p->spans; span++) {
            attend_to_span(op, tile, span, s->work, s->own);
            for (int q = 0; q < queries; q++)
                if (s->own.softmax[q].sum) merge(op, s, result_row(op, tile, q), s->own, q);
        }
        for (int q = 0; q < queries; q++) end_row(op, s, result_row(op, tile, q));
    }
}

static void compute_wave(const Tensor *op, const Plan *p, const Scratch *s, Range spans,
                         const Thread *thread) {
    int64_t prepared = -1;
    for (Range tasks; claim(s->next, p->tiles * length(spans), 1, thread, &tasks);)
        for (int64_t task = tasks.begin; task < tasks.end; task++) {
            const int64_t n = task / length(spans), first = task * p->tile_queries;
            const Tile tile = nth_tile(op, p, n);
            if (n != prepared) prepare_queries(op, tile, s->work.queries);
            prepared = n;
            const Partial partial = {s->shared.softmax + first,
                                     s->shared.values + first * op->ne[0]};
            attend_to_span(op, tile, spans.begin + task % length(spans), s->work, partial);
        }
}

static void merge_wave(const Tensor *op, const Plan *p, const Scratch *s, Range spans,
                       const Thread *thread) {
    const Range mine = even_share(p->tiles * p->tile_queries, thread);
    for (int64_t query = mine.begin; query < mine.end; query++) {
        const int64_t n = query / p->tile_queries, q = query % p->tile_queries;
        const Tile tile = nth_tile(op, p, n);
        if (q >= query_count(op, tile)) continue;
        const int64_t row = result_row(op, tile, q);
        if (spans.begin == 0) begin_row(op, s, row);
        for (int64_t task = n * length(spans); task < (n + 1) * length(spans); task++)
            merge(op, s, row, s->shared, task * p->tile_queries + q);
        if (spans.end == p->spans) end_row(op, s, row);
    }
}

static void share_spans(const Tensor *op, const Plan *p, const Scratch *s, const Thread *thread) {
    for (int64_t first = 0; first < p->spans; first += p->wave) {
        const Range spans = {first, min(first + p->wave, p->spans)};
        restart_claims(s, thread);
        compute_wave(op, p, s, spans, thread);
        wait_for_team(thread);
        merge_wave(op, p, s, spans, thread);
    }
}

static void run(const Tensor *op, const Thread *thread) {
    const Plan plan = plan_for(op, thread->count);
    const Scratch scratch = lay_out(op, &plan, &(Arena){(uintptr_t)thread->scratch}, thread);
    (plan.wave ? share_spans : share_tiles)(op, &plan, &scratch, thread);
}

// OpenMP may grant fewer threads than were planned for, and those take larger tiles.
static size_t scratch_size(const Tensor *op, int threads) {
    size_t most = 0;
    for (int count = 1; count <= threads; count++) {
        const Plan plan = plan_for(op, count);
        Arena arena = {0};
        lay_out(op, &plan, &arena, &(Thread){.count = count});
        most = max(most, arena_size(arena));
    }
    return most;
}

static bool accepts(const Tensor *op) {
    const Tensor *q = op->src[0], *k = op->src[1], *v = op->src[2], *mask = op->src[3];
    const bool has_alibi = op->params[1].real != 0;
    return !has_alibi && q->type == F32 && is_cache_type(k->type) && is_cache_type(v->type) &&
           k->ne[0] % LANES == 0 && v->ne[0] % LANES == 0 && k->ne[2] == v->ne[2] &&
           row_count(op) > 0 && k->ne[1] > 0 && (!mask || (mask->type == F16 && mask->ne[2] == 1));
}

const Kernel attention = {"FLASH_ATTN_EXT", accepts, scratch_size, run};
