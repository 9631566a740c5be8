// The way into ggml.
//
// ggml's CPU backend offers each operation to a list of "extra buffer types", inside its own thread
// pool, before it runs its own kernel. Entries are C++ objects; see ggml-cpu/traits.h.
#include <stdlib.h>
#include <string.h>

#include "kernel.h"

static const Kernel *const kernels[] = {
    &attention,
#ifdef __AVX2__
    &matmul,    &expert_matmul, &delta_net, &copy, &get_rows,
#endif
};
enum { KERNEL_COUNT = sizeof kernels / sizeof *kernels, MOST_OPS = 256 };

static const Kernel *kernel_for_op[MOST_OPS];
static void (*ggml_barrier)(void *pool);

// ggml_compute_params
typedef struct {
    int thread, threads;
    size_t scratch_size;
    void *scratch, *pool;
} Params;

// Virtual tables in the Itanium ABI, where a destructor takes two slots. ggml calls neither.
typedef struct {
    void *destructors[2];
    bool (*work_size)(const void *self, int threads, const Tensor *op, size_t *size);
    bool (*compute_forward)(const void *self, const Params *params, const Tensor *op);
} TensorTraits;

typedef struct {
    void *destructors[2];
    void *supports_op; // is asked only about weights in our own buffers, and there are none
    const void *(*get_tensor_traits)(const void *self, const Tensor *op);
} ExtraBufferType;

static bool work_size(const void *, int threads, const Tensor *op, size_t *size) {
    *size = scratch_for(kernel_for_op[op->op], op, threads);
    return true;
}

static bool compute_forward(const void *, const Params *params, const Tensor *op) {
    const Thread thread = {params->thread, params->threads, params->scratch, ggml_barrier,
                           params->pool};
    kernel_for_op[op->op]->run(op, &thread);
    return true;
}

EXPORT bool ingle_accepts(const Tensor *op) {
    return op->op < MOST_OPS && kernel_for_op[op->op] && kernel_for_op[op->op]->accepts(op);
}

static const TensorTraits *const traits = &(TensorTraits){{0}, work_size, compute_forward};

static const void *get_tensor_traits(const void *, const Tensor *op) {
    return ingle_accepts(op) ? &traits : NULL;
}

static const ExtraBufferType *const extra = &(ExtraBufferType){{0}, NULL, get_tensor_traits};

// std::vector<void *>
typedef struct {
    const void **begin, **end, **limit;
} Vector;

// Enters ggml's list, after the model loader has made its copy of it.
EXPORT bool ingle_attach(Vector *list, void (*barrier)(void *)) {
    // Only an entry's `context` is read. Builds differ in where that is, so every field holds it.
    static const void *entry[32];
    for (size_t i = 0; i < sizeof entry / sizeof *entry; i++) entry[i] = &extra;
    const size_t count = list->end - list->begin;
    const void **grown = malloc((count + 1) * sizeof *grown);
    if (!grown) return false;
    for (size_t i = 0; i < count; i++) grown[i] = list->begin[i];
    grown[count] = entry;
    ggml_barrier = barrier;
    *list = (Vector){grown, grown + count + 1, grown + count + 1};
    return true;
}

// The name of the n-th operation that has a kernel, or NULL after the last.
EXPORT const char *ingle_kernel_name(int n) { return n < KERNEL_COUNT ? kernels[n]->name : NULL; }

// Gives an operation to the n-th kernel, or with -1 back to ggml. Builds number them differently.
EXPORT void ingle_assign(int op, int n) {
    if (op < MOST_OPS) kernel_for_op[op] = n < 0 ? NULL : kernels[n];
}
