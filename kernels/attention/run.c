// Reads the mask, to find which tokens go together and which cells they need.
#include "run.h"

enum { WORDS = SPAN_CELLS / 64 };

typedef struct {
    uint64_t words[WORDS];
} Visible;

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

void find_run(Run *run, Range tokens) {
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
    if (count) locate_cells(run);
}
