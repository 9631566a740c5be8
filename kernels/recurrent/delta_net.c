// The gated delta rule, which is most layers of Qwen3.5. For each token, with a decay g:
//     delta = beta (v - g S k),  S = g S + delta k',  output = S q / sqrt(size)
// Rows of S do not affect each other, so a band of them stays in L1 for all tokens of a step.
#include "dots.h"

enum { BAND_ROWS = 32 };

typedef struct {
    const float *q, *k, *v;
    float decay, beta;
} Token;

static Token token_at(const Tensor *op, int64_t head, int64_t t, int64_t sequence) {
    const Tensor *q = op->src[0], *k = op->src[1], *v = op->src[2];
    const float log_decay = *(float *)row_at(op->src[3], head, t, sequence);
    return (Token){
        .q = row_at(q, head % q->ne[1], t, sequence * q->ne[3] / v->ne[3]),
        .k = row_at(k, head % k->ne[1], t, sequence * k->ne[3] / v->ne[3]),
        .v = row_at(v, head, t, sequence),
        .decay = power_of_two(splat(log_decay * LOG2_E))[0],
        .beta = *(float *)row_at(op->src[4], head, t, sequence),
    };
}

// Advances a band of the state from `old` to `new`, which may be the same memory.
static void advance(Token token, int64_t size, Range band, const float *old, float *new,
                    float *output) {
    f32x8 overlap = {0};
    for (int64_t d = 0; d < size; d += LANES)
        overlap = mul_add(load(token.q + d), load(token.k + d), overlap);
    const float k_dot_q = sums_of(overlap, overlap, overlap, overlap)[0];
    const float scale = 1 / __builtin_sqrtf(size);
    float deltas[BAND_ROWS];
    for (int64_t row = band.begin; row < band.end; row += DOT_ROWS) {
        const void *rows[DOT_ROWS];
        UNROLLED (r, DOT_ROWS) rows[r] = old + (row + r) * size;
        f32x4 products[2];
        dot_tile(F32, 2, (const float *[]){token.k, token.q}, rows, size, products);
        const f32x4 delta = (READ(f32x4, token.v + row) - products[0] * token.decay) * token.beta;
        const f32x4 result = (products[1] * token.decay + delta * k_dot_q) * scale;
        memcpy(deltas + row - band.begin, &delta, sizeof delta);
        memcpy(output + row, &result, sizeof result);
    }
    for (int64_t row = band.begin; row < band.end; row += DOT_ROWS) {
        const f32x4 delta = READ(f32x4, deltas + row - band.begin);
        for (int64_t d = 0; d < size; d += LANES) {
            const f32x8 k = load(token.k + d);
            UNROLLED (r, DOT_ROWS) {
                const int64_t at = (row + r) * size + d;
                store(new + at, mul_add(k, splat(delta[r]), load(old + at) * token.decay));
            }
        }
    }
}

// The result holds the outputs, then the states after the last few tokens, the latest first.
static void run(const Tensor *op, const Thread *thread) {
    const Tensor *v = op->src[2];
    const int64_t size = v->ne[0], heads = v->ne[1], tokens = v->ne[2], sequences = v->ne[3];
    const int64_t bands = ceil_div(size, BAND_ROWS), snapshots = op->params[0].integer;
    float *outputs = (float *)op->data, *states = outputs + row_count(v) * size;
    const Range mine = even_share(sequences * heads * bands, thread);
    for (int64_t task = mine.begin; task < mine.end; task++) {
        const int64_t head = task / bands % heads, sequence = task / bands / heads;
        const Range band = {task % bands * BAND_ROWS, min((task % bands + 1) * BAND_ROWS, size)};
        const float *old = row_at(op->src[5], 0, head, sequence);
        for (int64_t t = 0; t < tokens; t++) {
            const int64_t snapshot = min(tokens - 1 - t, snapshots - 1);
            float *new = states + ((snapshot * sequences + sequence) * heads + head) * size * size;
            float *output = outputs + ((sequence * tokens + t) * heads + head) * size;
            advance(token_at(op, head, t, sequence), size, band, old, new, output);
            old = new;
        }
    }
}

static bool accepts(const Tensor *op) {
    const bool has_one_gate = op->src[3]->ne[0] == 1;
    return has_one_gate && op->src[2]->ne[0] % LANES == 0;
}

const Kernel delta_net = {"GATED_DELTA_NET", accepts, NULL, run};
