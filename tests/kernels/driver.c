// Runs kernels without ggml, so that they can run under a sanitizer or an emulator.
// It reads operations from stdin, as driver.py writes them, and writes each result to stdout.
#include <pthread.h>
#include <stdio.h>

#include "hook.c"

enum { SOURCES = 6, MOST_THREADS = 64 };

typedef struct {
    pthread_mutex_t mutex;
    pthread_cond_t passed;
    int count, waiting, round;
} Barrier;

typedef struct {
    const Kernel *kernel;
    const Tensor *op;
    Thread thread;
} Work;

static void wait_at(void *team) {
    Barrier *barrier = team;
    pthread_mutex_lock(&barrier->mutex);
    const int round = barrier->round;
    if (++barrier->waiting == barrier->count) {
        barrier->waiting = 0;
        barrier->round++;
        pthread_cond_broadcast(&barrier->passed);
    }
    while (barrier->round == round) pthread_cond_wait(&barrier->passed, &barrier->mutex);
    pthread_mutex_unlock(&barrier->mutex);
}

static void *work(void *argument) {
    const Work *mine = argument;
    mine->kernel->run(mine->op, &mine->thread);
    return NULL;
}

static void read_into(void *to, size_t size) {
    if (fread(to, 1, size, stdin) != size) exit(0);
}

// Each tensor gets an allocation of exactly its size, which is returned.
static int64_t read_tensor(Tensor *tensor) {
    int64_t type, size;
    read_into(&size, sizeof size);
    if (!size) return 0;
    read_into(&type, sizeof type);
    tensor->type = type;
    read_into(tensor->ne, sizeof tensor->ne);
    read_into(tensor->nb, sizeof tensor->nb);
    read_into(tensor->data = malloc(size), size);
    return size;
}

static void compute(const Kernel *kernel, const Tensor *op, int count) {
    const size_t size = scratch_for(kernel, op, count);
    void *scratch = memset(malloc(size + 1), 0xFF, size); // NaN, for whoever reads it unwritten
    Barrier barrier = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, count, 0, 0};
    pthread_t threads[MOST_THREADS];
    Work works[MOST_THREADS];
    for (int i = 0; i < count; i++) {
        works[i] = (Work){kernel, op, {i, count, scratch, wait_at, &barrier}};
        if (pthread_create(&threads[i], NULL, work, &works[i])) abort();
    }
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
    free(scratch);
}

int main(void) {
    for (;;) {
        char name[32];
        int64_t threads;
        Tensor op = {0}, sources[SOURCES] = {0};
        read_into(name, sizeof name);
        read_into(&threads, sizeof threads);
        read_into(op.params, sizeof op.params);
        const size_t size = read_tensor(&op);
        for (int i = 0; i < SOURCES; i++) op.src[i] = read_tensor(&sources[i]) ? &sources[i] : NULL;
        int n = 0;
        while (strcmp(kernels[n]->name, name)) n++;
        const bool is_accepted = kernels[n]->accepts(&op);
        putchar(is_accepted);
        if (is_accepted) compute(kernels[n], &op, threads);
        fwrite(op.data, 1, size, stdout);
        fflush(stdout);
        free(op.data);
        for (int i = 0; i < SOURCES; i++) free(sources[i].data);
    }
}
