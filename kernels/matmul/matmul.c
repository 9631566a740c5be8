// Matrix multiplication, dense and for experts: sorts inputs by matrix and shares out the rows.
#include <string.h>

#include "product.h"

// In bytes of weights for each two inputs. A smaller piece spends too long on starting its streams.
enum { LEAST_WORK = 256 << 10 };

// A matrix and its entries in `inputs` and `outputs`.
typedef struct {
    int32_t matrix, first, count;
} Batch;

typedef struct {
    _Atomic int64_t next_strip;
    int64_t batch_count;
} Progress;

typedef struct {
    Progress *progress;
    Batch *batches;
    int32_t *cursors;
    const void **inputs;
    float **outputs;
    uint8_t *quantized;
    size_t quantized_size; // of one input, or 0 for float weights
    void *own;
} Scratch;

static Scratch lay_out(const Tensor *op, Arena *arena, const Thread *thread) {
    const Tensor *weights = op->src[0];
    Scratch s = {0};
    s.progress = take(arena, sizeof(Progress));
    s.batches = take(arena, weights->ne[2] * sizeof(Batch));
    s.cursors = take(arena, weights->ne[2] * sizeof(int32_t));
    s.inputs = take(arena, row_count(op) * sizeof(void *));
    s.outputs = take(arena, row_count(op) * sizeof(float *));
    if (is_quantized(weights->type)) {
        s.quantized_size = quantized_input_size(weights->type, weights->ne[0]);
        s.quantized = take(arena, row_count(op->src[1]) * s.quantized_size);
        s.own = take_own(arena, quantized_scratch_size(), thread);
    }
    return s;
}

// The matrix that makes a row of the result. An expert of -1 makes zeros.
static int32_t matrix_for(const Tensor *op, int64_t row) {
    const Tensor *experts = op->src[2];
    return experts ? ((int32_t *)row_at(experts, row / op->ne[1], 0, 0))[row % op->ne[1]] : 0;
}

// A token has one input for all of its experts, or one for each.
static int64_t input_for(const Tensor *op, int64_t row) {
    return op->src[1]->ne[1] == op->ne[1] ? row : row / op->ne[1];
}

// A counting sort of the result's rows by matrix.
static void make_batches(const Tensor *op, const Scratch *s) {
    const int64_t matrices = op->src[0]->ne[2], rows = row_count(op);
    memset(s->cursors, 0, matrices * sizeof *s->cursors);
    for (int64_t row = 0; row < rows; row++)
        if (matrix_for(op, row) >= 0) s->cursors[matrix_for(op, row)]++;
    int64_t batch_count = 0;
    for (int32_t matrix = 0, first = 0; matrix < matrices; matrix++) {
        const int32_t count = s->cursors[matrix];
        if (count) s->batches[batch_count++] = (Batch){matrix, first, count};
        s->cursors[matrix] = first;
        first += count;
    }
    for (int64_t row = 0; row < rows; row++) {
        const int64_t matrix = matrix_for(op, row), input = input_for(op, row);
        if (matrix < 0) {
            memset(nth_row(op, row), 0, op->ne[0] * sizeof(float));
            continue;
        }
        const int32_t entry = s->cursors[matrix]++;
        s->inputs[entry] = s->quantized_size ? s->quantized + input * s->quantized_size
                                             : nth_row(op->src[1], input);
        s->outputs[entry] = nth_row(op, row);
    }
    s->progress->batch_count = batch_count;
    atomic_init(&s->progress->next_strip, 0);
}

static void prepare(const Tensor *op, const Scratch *s, const Thread *thread) {
    const Tensor *inputs = op->src[1];
    if (thread->index == 0) make_batches(op, s);
    const Range mine = even_share(s->quantized_size ? row_count(inputs) : 0, thread);
    for (int64_t row = mine.begin; row < mine.end; row++)
        quantize_input(op->src[0]->type, nth_row(inputs, row), inputs->ne[0],
                       s->quantized + row * s->quantized_size);
}

static int64_t strips_in(const Tensor *op) { return ceil_div(op->ne[0], STRIP_ROWS); }

// Strips are counted through all batches.
static void multiply(const Tensor *op, const Scratch *s, Range strips) {
    const Tensor *weights = op->src[0];
    const int64_t each = strips_in(op);
    for (int64_t b = strips.begin / each; b * each < strips.end; b++) {
        const Batch batch = s->batches[b];
        const Product product = {
            .type = weights->type,
            .weights = row_at(weights, 0, batch.matrix, 0),
            .stride = weights->nb[1],
            .columns = weights->ne[0],
            .rows = {max(strips.begin - b * each, 0) * STRIP_ROWS,
                     min((strips.end - b * each) * STRIP_ROWS, weights->ne[1])},
            .count = batch.count,
            .inputs = s->inputs + batch.first,
            .outputs = s->outputs + batch.first,
        };
        if (s->quantized_size)
            multiply_quantized(&product, s->own);
        else
            multiply_floats(&product);
    }
}

static void run_together(const Tensor *op, const Thread *thread) {
    const Scratch s = lay_out(op, &(Arena){(uintptr_t)thread->scratch}, thread);
    prepare(op, &s, thread);
    wait_for_team(thread);
    const int64_t batches = s.progress->batch_count, strips = batches * strips_in(op);
    if (!batches) return;
    const int64_t work = STRIP_ROWS * op->src[0]->nb[1] * ceil_div(row_count(op), 2 * batches);
    const int64_t least = min(ceil_div(LEAST_WORK, work), ceil_div(strips, thread->count));
    for (Range range; claim(&s.progress->next_strip, strips, least, thread, &range);)
        multiply(op, &s, range);
}

static size_t size_together(const Tensor *op, int threads) {
    Arena arena = {0};
    lay_out(op, &arena, &(Thread){.count = threads});
    return arena_size(arena);
}

// For these a barrier costs more than it does for each thread to prepare all inputs by itself.
static bool is_small(const Tensor *op) {
    return row_count(op) <= 4 && op->src[0]->ne[1] * op->src[0]->nb[1] <= 4 * LEAST_WORK;
}

static void run_dense(const Tensor *op, const Thread *thread) {
    if (!is_small(op)) return run_together(op, thread);
    const Thread alone = {.count = 1};
    Arena arena = {(uintptr_t)thread->scratch + thread->index * size_together(op, 1)};
    const Scratch s = lay_out(op, &arena, &alone);
    const Range mine = even_share(strips_in(op), thread);
    if (!length(mine)) return;
    prepare(op, &s, &alone);
    multiply(op, &s, mine);
}

static size_t size_dense(const Tensor *op, int threads) {
    return is_small(op) ? threads * size_together(op, 1) : size_together(op, threads);
}

static bool accepts_types(const Tensor *op) {
    const Tensor *weights = op->src[0], *inputs = op->src[1];
    const bool is_known =
        is_quantized(weights->type) || (is_float(weights->type) && weights->ne[0] % 8 == 0);
    return is_known && weights->ne[0] > 0 && weights->ne[3] == 1 && inputs->type == F32 &&
           inputs->nb[0] == sizeof(float) && op->type == F32;
}

static bool accepts_experts(const Tensor *op) {
    return accepts_types(op) && (op->src[1]->ne[1] == 1 || op->src[1]->ne[1] == op->ne[1]);
}

static bool accepts_dense(const Tensor *op) {
    const bool has_hint = op->params[1].integer; // ggml then has a transform for this matrix
    return accepts_types(op) && op->src[0]->ne[2] == 1 && !has_hint;
}

const Kernel matmul = {"MUL_MAT", accepts_dense, size_dense, run_dense};
const Kernel expert_matmul = {"MUL_MAT_ID", accepts_experts, size_together, run_together};
