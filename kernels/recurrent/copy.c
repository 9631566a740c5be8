// Copies of recurrent states. A state is one row of megabytes, and ggml gives a row to one thread.
#include <stdlib.h>
#include <string.h>

#include "kernel.h"

enum { LEAST_WIDTH = 1 << 14 };

static void copy_share(const Tensor *op, int64_t row, const float *from, const Thread *thread) {
    const Range mine = even_share(op->ne[0], thread);
    memmove((float *)nth_row(op, row) + mine.begin, from + mine.begin,
            length(mine) * sizeof(float));
}

static void run_copy(const Tensor *op, const Thread *thread) {
    for (int64_t row = 0; row < row_count(op); row++)
        copy_share(op, row, nth_row(op->src[0], row), thread);
}

static void run_get_rows(const Tensor *op, const Thread *thread) {
    const int32_t *wanted = (const int32_t *)op->src[1]->data;
    for (int64_t row = 0; row < op->ne[1]; row++) {
        if (wanted[row] < 0 || wanted[row] >= op->src[0]->ne[1]) abort(); // as ggml does
        copy_share(op, row, row_at(op->src[0], wanted[row], 0, 0), thread);
    }
}

static bool has_wide_rows(const Tensor *tensor) {
    return tensor->type == F32 && tensor->nb[0] == sizeof(float) && tensor->ne[0] >= LEAST_WIDTH;
}

static bool accepts_copy(const Tensor *op) {
    return has_wide_rows(op) && has_wide_rows(op->src[0]) && op->ne[0] == op->src[0]->ne[0];
}

static bool accepts_get_rows(const Tensor *op) {
    return accepts_copy(op) && row_count(op) == op->ne[1] && op->src[1]->nb[0] == sizeof(int32_t);
}

const Kernel copy = {"CPY", accepts_copy, NULL, run_copy};
const Kernel get_rows = {"GET_ROWS", accepts_get_rows, NULL, run_get_rows};
