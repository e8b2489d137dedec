/* A thread block as coroutines. Each runs until it must wait for its warp or its block. */
#include "mock.h"

#include <stdlib.h>
#include <ucontext.h>

/* The odd size keeps the stacks' tops in different cache sets. */
enum { WARP = 32, MAX_THREADS = 256, STACK_BYTES = (64 << 10) + 320 };

mock_index threadIdx, blockIdx, gridDim;
char *nz_shared_memory;
mock_read_counter mock_reads;

typedef struct {
    unsigned arrived, generation;
} barrier;

typedef struct {
    void *jump_buffer[5];
    bool started, finished;
} coroutine;

static coroutine scheduler, coroutines[MAX_THREADS];
static alignas(64) char stacks[MAX_THREADS][STACK_BYTES];

static struct {
    void (*kernel)(const void *);
    const void *argument;
    unsigned threads;
    uint64_t progress;
    barrier block, warps[MAX_THREADS / WARP];
    double shuffle_slots[2][MAX_THREADS];
} launch;

/* swapcontext makes a system call, and the sanitizer treats longjmp as unwinding the stack. */
#ifdef __clang__
#define UNSANITIZED __attribute__((optnone, noinline, no_sanitize("address", "undefined")))
#else /* GCC would conclude that nothing changes while a thread waits */
#define UNSANITIZED __attribute__((noipa, no_sanitize("address", "undefined")))
#endif

static UNSANITIZED void resume_coroutine(coroutine *to) {
    __builtin_longjmp(to->jump_buffer, 1);
}

static UNSANITIZED void switch_to(coroutine *to, coroutine *from) {
    if (!__builtin_setjmp(from->jump_buffer))
        resume_coroutine(to);
}

static void yield(void) {
    switch_to(&scheduler, &coroutines[threadIdx.x]);
}

static void run_kernels(void) {
    for (;; yield()) {
        launch.kernel(launch.argument);
        coroutines[threadIdx.x].finished = true;
        launch.progress++;
    }
}

static UNSANITIZED void start_coroutine(unsigned thread) {
    static ucontext_t context;
    REQUIRE(getcontext(&context) == 0);
    context.uc_stack = (stack_t){.ss_sp = stacks[thread], .ss_size = STACK_BYTES};
    makecontext(&context, run_kernels, 0);
    coroutines[thread].started = true;
    if (!__builtin_setjmp(scheduler.jump_buffer))
        setcontext(&context);
}

static void wait_at_barrier(barrier *b, unsigned threads) {
    unsigned generation = b->generation;
    launch.progress++;
    if (++b->arrived == threads)
        *b = (barrier){0, generation + 1};
    while (b->generation == generation)
        yield();
}

void mock_sync_threads(void) {
    wait_at_barrier(&launch.block, launch.threads);
}

/* Double buffering lets a lane write its next value while other lanes still read the current
 * one. */
double mock_shuffle(unsigned mask, double value, unsigned lane) {
    REQUIRE(mask == 0xffffffffU && lane < WARP);
    unsigned warp = threadIdx.x / WARP;
    double *shuffle_slots = launch.shuffle_slots[launch.warps[warp].generation % 2];
    shuffle_slots[threadIdx.x] = value;
    wait_at_barrier(&launch.warps[warp], WARP);
    return shuffle_slots[warp * WARP + lane];
}

static void run_block(bool backward) {
    for (unsigned thread = 0; thread < launch.threads; thread++)
        coroutines[thread].finished = false;
    for (bool running = true; running;) {
        uint64_t before = launch.progress;
        running = false;
        for (unsigned i = 0; i < launch.threads; i++) {
            coroutine *next = &coroutines[threadIdx.x = backward ? launch.threads - 1 - i : i];
            if (!next->started)
                start_coroutine(threadIdx.x);
            else if (!next->finished)
                switch_to(next, &scheduler);
            running |= !next->finished;
        }
        bool is_deadlocked = launch.progress == before;
        REQUIRE(!is_deadlocked);
    }
}

/* Every other launch runs backward, since no result may depend on the order. */
void mock_run_kernel(void (*kernel)(const void *), const void *argument, unsigned blocks,
                     unsigned threads, size_t shared_bytes) {
    REQUIRE(threads <= MAX_THREADS && threads % WARP == 0);
    bool backward = mock.launches++ % 2;
    launch.kernel = kernel;
    launch.argument = argument;
    launch.threads = threads;
    gridDim.x = blocks;
    nz_shared_memory = malloc(shared_bytes + !shared_bytes);
    REQUIRE(nz_shared_memory);
    for (unsigned block = 0; block < blocks; block++) {
        memset(nz_shared_memory, MOCK_FILL_BYTE, shared_bytes);
        blockIdx.x = backward ? blocks - 1 - block : block;
        run_block(backward);
    }
    free(nz_shared_memory);
}
