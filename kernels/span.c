// Attention of one tile of queries to one span of cells.
#include "attention.h"
#include "dots.h"

enum {
    MASKED = 0xFC00, // -inf as a half
    WORDS = SPAN_CELLS / 64,
    MOST_DIRECT_QUERIES = 16,
    VALUE_VECTORS = 4,
    DIRECT_CELLS = 8,
    LEAD_CELLS = 8, // how far ahead cells are prefetched
};

typedef struct {
    uint64_t words[WORDS];
} Visible;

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

bool is_cache_type(Type type) {
    return type == F32 || type == F16 || type == BF16 || type == Q8_0 || type == Q4_0;
}

static float softcap(const Tensor *op) { return op->params[2].real; }

void prepare_queries(const Tensor *op, Tile tile, float *queries) {
    const Tensor *q = op->src[0];
    const int64_t group = group_size(op);
    const float scale = op->params[0].real * LOG2_E * (softcap(op) ? 2 / softcap(op) : 1);
    for (int64_t kv = tile.kv_heads.begin; kv < tile.kv_heads.end; kv++)
        for (int64_t token = tile.tokens.begin; token < tile.tokens.end; token++)
            for (int64_t head = kv * group; head < (kv + 1) * group; head++) {
                const float *query = row_at(q, token, head, tile.slice);
                for (int64_t d = 0; d < q->ne[0]; d += LANES, queries += LANES)
                    store(queries, load(query + d) * scale);
            }
}

// Masks

static const uint16_t *mask_of(const Run *run, int64_t token) {
    static const uint16_t none[SPAN_CELLS];
    const Tensor *mask = run->op->src[3];
    if (!mask) return none;
    return (uint16_t *)row_at(mask, token, 0, run->tile.slice % mask->ne[3]) + run->first_cell;
}

static Visible visible_to(const Run *run, int64_t token, int cells) {
    const uint16_t *mask = mask_of(run, token);
    Visible visible = {0};
    int c = 0;
    for (; c + LANES <= cells; c += LANES)
        visible.words[c / 64] |= (uint64_t)bits_unequal(READ(u16x8, mask + c), MASKED) << c % 64;
    for (; c < cells; c++) visible.words[c / 64] |= (uint64_t)(mask[c] != MASKED) << c % 64;
    return visible;
}

static int count_of(Visible visible) {
    int count = 0;
    UNROLLED (w, WORDS) count += __builtin_popcountll(visible.words[w]);
    return count;
}

// Takes the first of some tokens, while at most a third of the work would be on masked cells.
static void find_run(Run *run, Range tokens) {
    const Tensor *rows = run->op->src[5];
    const int64_t all_cells = rows ? rows->ne[0] : run->op->src[1]->ne[1];
    const int cells = min(SPAN_CELLS, all_cells - run->first_cell);
    Visible any = {0};
    int64_t end = tokens.begin;
    for (int seen = 0; end < tokens.end; end++) {
        Visible grown = visible_to(run, end, cells);
        seen += count_of(grown);
        UNROLLED (w, WORDS) grown.words[w] |= any.words[w];
        const int64_t work = count_of(grown) * (end + 1 - tokens.begin);
        if (2 * work > 3 * seen) break;
        run->is_ragged = work > seen;
        any = grown;
    }
    run->tokens = (Range){tokens.begin, end};
    int count = 0;
    UNROLLED (w, WORDS)
        for (uint64_t left = any.words[w]; left; left &= left - 1)
            run->cells[count++] = 64 * w + __builtin_ctzll(left);
    run->count = count;
}

static void locate_cells(Run *run) {
    const Tensor *rows = run->op->src[5];
    const int32_t *places = rows ? row_at(rows, run->tile.slice, 0, 0) : NULL;
    const uint8_t **address = run->addresses;
    UNROLLED (i, 2) {
        const Tensor *cache = run->op->src[1 + i];
        const int64_t slice = run->tile.slice * cache->ne[3] / run->op->ne[3];
        const uint8_t *start = row_at(cache, 0, run->tile.kv_heads.begin, slice);
        for (int c = 0, count = run->count; c < count; c++) {
            const int64_t cell = run->first_cell + run->cells[c];
            *address++ = start + (places ? places[cell] : cell) * cache->nb[1];
        }
    }
    const uint8_t *last_key = run->addresses[run->count - 1];
    for (int c = 1; c <= LEAD_CELLS; c++) *address++ = last_key + c * run->op->src[1]->nb[1];
}

// Keys and values

INLINE void convert(Type type, const uint8_t *from, int64_t size, float *to) {
    switch (type) {
    case F32: memcpy(to, from, size * sizeof(float)); break;
    case F16:
        for (int64_t d = 0; d < size; d += LANES) store(to + d, load_as(F16, from, d));
        break;
    case BF16:
        for (int64_t d = 0; d < size; d += LANES) store(to + d, load_as(BF16, from, d));
        break;
    case Q8_0:
        for (int64_t d = 0; d < size; d += 32, from += 34) {
            const float scale = from_half(from);
            UNROLLED (i, 4) store(to + d + 8 * i, from_bytes(from + 2 + 8 * i) * scale);
        }
        break;
    default: // Q4_0
        for (int64_t d = 0; d < size; d += 32, from += 18) {
            const float scale = from_half(from);
            UNROLLED (i, 4) {
                const uint64_t nibbles =
                    READ(uint64_t, from + 2 + i % 2 * 8) >> i / 2 * 4 & 0x0F0F0F0F0F0F0F0F;
                store(to + d + 8 * i, (from_bytes(&nibbles) - 8) * scale);
            }
        }
    }
}

// Some cells of one KV head.
typedef struct {
    const uint8_t *const *cells;
    size_t offset; // of the head in each cell
    int first, count;
    int64_t size;
} Chunk;

static Range queries_of(const Run *run, int64_t kv_head, Range tokens) {
    const int64_t base =
        (kv_head - run->tile.kv_heads.begin) * length(run->tile.tokens) - run->tile.tokens.begin;
    return (Range){(base + tokens.begin) * run->group, (base + tokens.end) * run->group};
}

INLINE void score(Type type, int count, Chunk chunk, const float *first_query, float *scores) {
    const float *queries[MOST_DOT_INPUTS];
    UNROLLED (i, count) queries[i] = first_query + i * chunk.size;
    for (int c = 0; c < chunk.count; c += DOT_ROWS) {
        const void *keys[DOT_ROWS];
        UNROLLED (r, DOT_ROWS) keys[r] = chunk.cells[min(c + r, chunk.count - 1)] + chunk.offset;
        f32x4 products[MOST_DOT_INPUTS];
        dot_tile(type, count, queries, keys, chunk.size, products);
        UNROLLED (i, count) memcpy(scores + i * SPAN_CELLS + c, &products[i], sizeof(f32x4));
    }
}

// Adds the chunk's values, weighted, to `vectors` vectors of `count` queries' results.
INLINE void value_tile(Type type, int count, int vectors, Chunk chunk, int64_t d,
                       const float *weights, float *results) {
    f32x8 sums[MOST_DOT_INPUTS][VALUE_VECTORS] = {0};
    if (chunk.first)
        UNROLLED (i, count)
            UNROLLED (v, vectors) sums[i][v] = load(results + i * chunk.size + d + v * LANES);
    int c = 0;
    do {
        UNROLLED (v, vectors) {
            const f32x8 value = load_as(type, chunk.cells[c] + chunk.offset, d + v * LANES);
            UNROLLED (i, count)
                sums[i][v] = mul_add(splat(weights[i * SPAN_CELLS + c]), value, sums[i][v]);
        }
    } while (++c < chunk.count);
    UNROLLED (i, count)
        UNROLLED (v, vectors) store(results + i * chunk.size + d + v * LANES, sums[i][v]);
}

INLINE void weigh(Type type, int count, Chunk chunk, const float *weights, float *results) {
    const int vectors = count <= 3 ? VALUE_VECTORS : VALUE_VECTORS / 2;
    int64_t d = 0;
    for (; d + vectors * LANES <= chunk.size; d += vectors * LANES)
        value_tile(type, count, vectors, chunk, d, weights, results);
    for (; d < chunk.size; d += LANES) value_tile(type, count, 1, chunk, d, weights, results);
}

// Scores a chunk of keys, or adds a chunk of values to the results.
INLINE void meet(Type type, bool is_values, Chunk chunk, Range queries, Workspace work,
                 float *results) {
    for (int64_t q = queries.begin, count; q < queries.end; q += count) {
        count = inputs_for_tile(queries.end - q);
        float *scores = work.scores + q * SPAN_CELLS + chunk.first;
        WITH_CONSTANT(N, count,
                      is_values ? weigh(type, N, chunk, scores, results + q * chunk.size)
                                : score(type, N, chunk, work.queries + q * chunk.size, scores));
    }
}

// Goes through the keys or the values, from the cache as they are, or staged as float32 for many
// queries. Heads are innermost, as in the cache.
INLINE void sweep_as(Type type, const Run *run, bool is_values, Workspace work, float *results) {
    const Tensor *cache = run->op->src[1 + is_values];
    const uint8_t *const *cells = run->addresses + is_values * run->count;
    const int64_t size = cache->ne[0];
    const int at_once = type == F16 ? DIRECT_CELLS : STAGED_CELLS;
    const int bytes = type == F16 ? 2 * size : min(cache->nb[1], cache->nb[2]);
    const uint8_t *staged[STAGED_CELLS];
    for (int first = 0; first < run->count; first += at_once)
        for (int64_t kv = run->tile.kv_heads.begin; kv < run->tile.kv_heads.end; kv++) {
            Chunk chunk = {cells + first, (kv - run->tile.kv_heads.begin) * cache->nb[2], first,
                           min(at_once, run->count - first), size};
            for (int c = 0; c < chunk.count; c++) {
                prefetch(chunk.cells[c + LEAD_CELLS] + chunk.offset, bytes);
                if (type == F16) continue;
                convert(cache->type, chunk.cells[c] + chunk.offset, size, work.staged + c * size);
                staged[c] = (uint8_t *)(work.staged + c * size);
            }
            if (type != F16) chunk.cells = staged, chunk.offset = 0;
            meet(type, is_values, chunk, queries_of(run, kv, run->tokens), work, results);
        }
}

INLINE void sweep(const Run *run, bool is_values, Workspace work, float *results) {
    const bool is_few = length(run->tokens) * run->group <= MOST_DIRECT_QUERIES;
    if (is_few && run->op->src[1 + is_values]->type == F16)
        sweep_as(F16, run, is_values, work, results);
    else
        sweep_as(F32, run, is_values, work, results);
}

// Softmax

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
        if (run.count) locate_cells(&run);
        sweep(&run, false, work, NULL);
        softmax(&run, work, partial.softmax);
        sweep(&run, true, work, partial.values);
        // A weight of 0 does not hide a NaN, and one sequence's overflow must not spoil another.
        if (run.is_ragged && !is_finite(&run, partial.values))
            one_by_one = true;
        else
            token = run.tokens.end;
    }
}
