// The two passes over the KV cache: scoring keys, and adding up weighted values.
#include "dots.h"
#include "run.h"

enum {
    MOST_DIRECT_QUERIES = 16, // for more, it pays to convert cells once and lay them side by side
    DIRECT_CELLS = 8,
    VALUE_VECTORS = 4,
};

bool is_cache_type(Type type) {
    return type == F32 || type == F16 || type == BF16 || type == Q8_0 || type == Q4_0;
}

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

void score_keys(const Run *run, Workspace work) { sweep(run, false, work, NULL); }
void add_values(const Run *run, Workspace work, float *results) { sweep(run, true, work, results); }
