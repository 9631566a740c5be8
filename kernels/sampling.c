// Draws a token from each row of logits. engine/sampling/reference.py says what that means.
// One pass finds the largest logit of each block. All else reads only the blocks that matter.
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#include "simd.h"

enum { BLOCK = 256, MOST_THREADS = 16, ROWS_FOR_A_THREAD = 2, BLOCKS_AHEAD = 4 };
enum { NOT_A_NUMBER = -1, NONE_ALLOWED = -2, NO_MEMORY = -3 };

typedef struct {
    float *logits;
    const uint8_t *mask; // a bit for each token that is allowed, or NULL
    int64_t mask_bytes;
    uint64_t seed;
    double temperature, top_p, min_p;
    int64_t top_k;
} Draw;

typedef struct {
    const float *logits;
    int64_t size, blocks;
    float *tops; // of the blocks
    int64_t best;
    double temperature;
} Row;

static Range block_of(const Row *row, int64_t block) {
    return (Range){block * BLOCK, min(row->size, (block + 1) * BLOCK)};
}

INLINE f32x8 load_padded(const Row *row, int64_t at) {
    if (at + LANES <= row->size) return load(row->logits + at);
    f32x8 last = splat(-INFINITY);
    for (int i = 0; at + i < row->size; i++) last[i] = row->logits[at + i];
    return last;
}

static void apply_mask(const Draw *draw, int64_t size) {
    const i32x8 lane_bits = {1, 2, 4, 8, 16, 32, 64, 128};
    for (int64_t at = 0; at < size; at += LANES) {
        const int bits = at / LANES < draw->mask_bytes ? draw->mask[at / LANES] : 0;
        float *logits = draw->logits + at;
        if (bits == 0xFF) continue;
        if (at + LANES <= size) {
            const i32x8 kept = (lane_bits & bits) != 0;
            store(logits,
                  (f32x8)(((i32x8)load(logits) & kept) | ((i32x8)splat(-INFINITY) & ~kept)));
        } else {
            for (int i = 0; at + i < size; i++) logits[i] = bits >> i & 1 ? logits[i] : -INFINITY;
        }
    }
}

// Fills `tops` and `best`. False if a logit is NaN.
static bool survey(Row *row) {
    i32x8 is_nan = {0};
    int64_t best_block = 0;
    for (int64_t block = 0; block < row->blocks; block++) {
        const Range range = block_of(row, block);
        // A device's logits are in no cache, and the CPU fetches nothing beyond a page by itself.
        const uintptr_t ahead = (uintptr_t)row->logits + (block + BLOCKS_AHEAD) * BLOCK * 4;
        prefetch((const uint8_t *)ahead, BLOCK * 4);
        f32x8 top = splat(-INFINITY);
        for (int64_t at = range.begin; at < range.end; at += LANES) {
            const f32x8 logits = load_padded(row, at);
            top = larger(top, logits);
            is_nan |= logits != logits;
        }
        row->tops[block] = largest(top);
        if (row->tops[block] > row->tops[best_block]) best_block = block;
    }
    for (int i = 0; i < LANES; i++)
        if (is_nan[i]) return false;
    row->best = best_block * BLOCK;
    while (row->logits[row->best] != row->tops[best_block]) row->best++;
    return true;
}

// Quickselect. It reorders the values.
static float kth_largest(float *values, int64_t count, int64_t k) {
    for (int64_t low = 0, high = count - 1; low < high;) {
        const float pivot = values[k - 1];
        int64_t i = low, j = high;
        while (i <= j) {
            while (values[i] > pivot) i++;
            while (values[j] < pivot) j--;
            if (i > j) break;
            const float other = values[i];
            values[i++] = values[j];
            values[j--] = other;
        }
        if (j < k - 1) low = i;
        if (k - 1 < i) high = j;
    }
    return values[k - 1];
}

// Moves on to the range's next logit that is `least` or more. False if there is none.
INLINE bool seek(const Row *row, Range *range, float least) {
    while (length(*range) >= LANES && largest(load(row->logits + range->begin)) < least)
        range->begin += LANES;
    while (length(*range) && row->logits[range->begin] < least) range->begin++;
    return length(*range);
}

// The k-th largest logit, or NaN if memory runs out.
static float top_k_floor(const Row *row, int64_t k) {
    float tops[row->blocks];
    memcpy(tops, row->tops, sizeof tops);
    const float least = k <= row->blocks ? kth_largest(tops, row->blocks, k) : -INFINITY;
    int64_t blocks = 0, count = 0;
    for (int64_t block = 0; block < row->blocks; block++) blocks += row->tops[block] >= least;
    float *values = malloc(blocks * BLOCK * sizeof(float));
    if (!values) return NAN;
    for (int64_t block = 0; block < row->blocks; block++) {
        if (row->tops[block] < least) continue;
        for (Range range = block_of(row, block); seek(row, &range, least); range.begin++)
            values[count++] = row->logits[range.begin];
    }
    const float kth = kth_largest(values, count, k);
    free(values);
    return kth;
}

// The weight of the tokens whose logits are `least` or more. The best token weighs 1.
static double weight_from(const Row *row, float least) {
    const f32x8 peak = splat(row->logits[row->best]), scale = splat(LOG2_E / row->temperature);
    double weight = 0;
    for (int64_t block = 0; block < row->blocks; block++) {
        if (row->tops[block] < least) continue;
        const Range range = block_of(row, block);
        f32x8 sum = {0};
        for (int64_t at = range.begin; at < range.end; at += LANES) {
            const f32x8 logits = load_padded(row, at);
            sum += (f32x8)((i32x8)power_of_two((logits - peak) * scale) & (logits >= least));
        }
        weight += sums_of(sum, sum, sum, sum)[0];
    }
    return weight;
}

static uint64_t split_mix(uint64_t seed, uint64_t index) {
    uint64_t bits = seed + index * 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
}

static double exponential(uint64_t bits) { return -log(((bits >> 12) + 0.5) * 0x1p-52); }

static uint64_t block_bits(uint64_t seed, int64_t block) { return split_mix(seed, ~block); }

static double score_of(const Row *row, uint64_t seed, int64_t token) {
    const uint64_t bits = block_bits(seed, token / BLOCK);
    const bool is_first = bits % BLOCK == (uint64_t)token % BLOCK;
    const double clock =
        exponential(bits) / BLOCK + (is_first ? 0 : exponential(split_mix(seed, token)));
    return ((double)row->logits[token] - row->logits[row->best]) / row->temperature - log(clock);
}

// The winner among the tokens whose logits are `least` or more.
static int64_t race(const Row *row, uint64_t seed, float least) {
    const double peak = row->logits[row->best];
    int64_t winner = row->best;
    double record = score_of(row, seed, winner);
    for (int64_t block = 0; block < row->blocks; block++) {
        if (row->tops[block] < least) continue;
        // No clock of a block is earlier than its first, so a lower logit cannot win.
        const double first = log(exponential(block_bits(seed, block)) / BLOCK);
        const float needed = fmax(least, peak + row->temperature * (record + first - 1e-9));
        if (row->tops[block] < needed) continue;
        for (Range range = block_of(row, block); seek(row, &range, needed); range.begin++) {
            const double score = score_of(row, seed, range.begin);
            if (score > record) record = score, winner = range.begin;
        }
    }
    return winner;
}

static int64_t draw_token(const Draw *draw, int64_t size) {
    float tops[ceil_div(size, BLOCK)];
    Row row = {draw->logits, size, ceil_div(size, BLOCK), tops, 0, draw->temperature};
    if (draw->mask) apply_mask(draw, size);
    if (!survey(&row)) return NOT_A_NUMBER;
    const float peak = row.logits[row.best];
    if (peak == -INFINITY) return NONE_ALLOWED;
    if (!draw->temperature || peak == INFINITY) return row.best;

    const bool has_top_k = 0 < draw->top_k && draw->top_k < size;
    float least = has_top_k ? top_k_floor(&row, draw->top_k) : -INFINITY;
    if (isnan(least)) return NO_MEMORY;
    const double nucleus = draw->top_p < 1 ? draw->top_p * weight_from(&row, least) : 0;
    least = fmax(least, peak + draw->temperature * log(draw->min_p));
    // The nucleus is never listed. A winner outside it shows that all who are no likelier are
    // outside too, and the race runs again without them.
    for (;;) {
        const int64_t winner = race(&row, draw->seed, least);
        if (draw->top_p >= 1 || row.logits[winner] == peak) return winner;
        least = nextafterf(row.logits[winner], INFINITY);
        if (weight_from(&row, least) < nucleus) return winner;
    }
}

typedef struct {
    const Draw *draws;
    int64_t *tokens, count, size;
    _Atomic int64_t next;
} Batch;

static void work_on(Batch *batch) {
    for (int64_t i; (i = batch->next++) < batch->count;)
        batch->tokens[i] = draw_token(batch->draws + i, batch->size);
}

// Threads that stay, since starting one takes as long as a row.
static struct {
    pthread_mutex_t lock;
    pthread_cond_t offered;
    Batch *batch;
    int started;
    _Atomic int working;
} pool = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, NULL, 0, 0};

static void *help(void *unused) {
    for (;;) {
        pthread_mutex_lock(&pool.lock);
        while (!pool.batch || pool.batch->next >= pool.batch->count)
            pthread_cond_wait(&pool.offered, &pool.lock);
        Batch *batch = pool.batch;
        pool.working++;
        pthread_mutex_unlock(&pool.lock);
        work_on(batch);
        pool.working--;
    }
    return unused;
}

static void offer(Batch *batch, int64_t helpers) {
    pthread_t thread;
    pthread_mutex_lock(&pool.lock);
    while (pool.started < helpers && !pthread_create(&thread, NULL, help, NULL)) pool.started++;
    pool.batch = batch;
    pthread_mutex_unlock(&pool.lock);
    while (helpers--) pthread_cond_signal(&pool.offered);
}

// Each row has `size` logits. A row that fails gets a negative token.
EXPORT void ingle_sample(const Draw *draws, int64_t *tokens, int64_t count, int64_t size,
                         int64_t threads) {
    Batch batch = {draws, tokens, count, size, 0};
    const int64_t helpers = min(min(threads, MOST_THREADS), count / ROWS_FOR_A_THREAD) - 1;
    if (helpers > 0) offer(&batch, helpers);
    work_on(&batch);
    if (helpers > 0) {
        offer(NULL, 0);
        while (pool.working) sched_yield(); // each has at most one row left
    }
}
