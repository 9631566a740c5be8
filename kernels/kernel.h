// What a kernel is, and how its threads share work and scratch memory.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "tensor.h"

#define EXPORT __attribute__((visibility("default")))

enum { CACHE_LINE = 64 };

// Every thread of a team runs the kernel, and must pass the same barriers.
typedef struct {
    int index, count;
    void *scratch; // the same for the whole team
    void (*barrier)(void *team);
    void *team;
} Thread;

// `accepts` sees no data and no thread, so that planning and all threads decide alike.
typedef struct {
    const char *name; // ggml's name for the operation
    bool (*accepts)(const Tensor *op);
    size_t (*scratch_size)(const Tensor *op, int threads); // or NULL for none
    void (*run)(const Tensor *op, const Thread *thread);
} Kernel;

extern const Kernel attention, matmul, expert_matmul, delta_net, copy, get_rows;

static inline size_t scratch_for(const Kernel *kernel, const Tensor *op, int threads) {
    return kernel->scratch_size ? kernel->scratch_size(op, threads) : 0;
}

static inline int64_t min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

static inline void wait_for_team(const Thread *thread) { thread->barrier(thread->team); }

typedef struct {
    int64_t begin, end;
} Range;

static inline int64_t length(Range range) { return range.end - range.begin; }

static inline Range even_share(int64_t items, const Thread *thread) {
    return (Range){items * thread->index / thread->count,
                   items * (thread->index + 1) / thread->count};
}

// Takes the next items, or returns false. Ranges shrink, so that slow cores hold nobody up.
static inline bool claim(_Atomic int64_t *next, int64_t items, int64_t least, const Thread *thread,
                         Range *range) {
    range->begin = atomic_load_explicit(next, memory_order_relaxed);
    do {
        if (range->begin >= items) return false;
        range->end =
            min(items, range->begin + max(least, (items - range->begin) / (2 * thread->count)));
    } while (!atomic_compare_exchange_weak(next, &range->begin, range->end));
    return true;
}

// Hands out scratch memory. Laying it out from address 0 measures it.
typedef struct {
    uintptr_t next;
} Arena;

static inline void *take(Arena *arena, size_t bytes) {
    const uintptr_t start = (arena->next + CACHE_LINE - 1) & -(uintptr_t)CACHE_LINE;
    arena->next = start + bytes;
    return (void *)start;
}

// Room for each thread of a team. Returns that of one.
static inline void *take_own(Arena *arena, size_t bytes, const Thread *thread) {
    const size_t each = ceil_div(bytes, CACHE_LINE) * CACHE_LINE;
    return (void *)((uintptr_t)take(arena, each * thread->count) + each * thread->index);
}

// Includes what it takes to align scratch memory that begins anywhere.
static inline size_t arena_size(Arena measured) { return measured.next + CACHE_LINE; }
