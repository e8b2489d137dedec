#include "base/parallel.h"

#include <omp.h>
#include <stdatomic.h>
#include <unistd.h>

constexpr int64_t DYNAMIC_RANGES_PER_THREAD = 64;
constexpr double MAX_SPIN_SECONDS = 1e-3;
constexpr double MAX_SLEEP_SECONDS = 1e-2;

nz_region nz_plan_region(int64_t thread_limit) {
    int team_size = thread_limit > 1 ? nz_start_thread_pool() : 1;
    return (nz_region){.team_size = team_size,
                       .thread_limit = (int)NZ_MAX(1, NZ_MIN(thread_limit, team_size)),
                       .root = nz_get_root_scope(),
                       .is_pending = true};
}

nz_region_thread *nz_enter_region(nz_region *region, nz_region_thread *thread) {
    thread->region = region;
    thread->index = omp_get_thread_num();
    thread->count = NZ_MIN(region->thread_limit, omp_get_num_threads());
    thread->has_static_range = false;
    if (thread->index >= thread->count)
        return nullptr;
    nz_enter_scope(&thread->scope, region->root);
    return thread;
}

/* Only the calling thread can run the interrupt callback, so it must not block in OpenMP's barrier
 * while another thread is in a long task. Each sleep is a small fraction of the wait so far. */
static void poll_until_threads_finish(const nz_region_thread *thread) {
    static _Atomic int processor_count;
    if (!processor_count)
        processor_count = omp_get_num_procs();
    const double start = omp_get_wtime();
    while (thread->region->finished_count < thread->count - 1 && !nz_is_interrupted()) {
        double elapsed = omp_get_wtime() - start;
        if (elapsed > MAX_SPIN_SECONDS || thread->count > processor_count)
            usleep((useconds_t)(1e6 * NZ_MIN(elapsed / 32, MAX_SLEEP_SECONDS)));
    }
}

void nz_leave_region(nz_region_thread *thread) {
    if (thread->index >= thread->count)
        return;
    if (thread->index > 0)
        thread->region->finished_count++;
    else if (thread->count > 1 && nz_polls_interrupt_callback())
        poll_until_threads_finish(thread);
    nz_leave_scope(&thread->scope);
}

bool nz_claim_range(nz_region_thread *thread, int64_t count, nz_schedule schedule,
                    nz_index_range *range) {
    if (schedule == NZ_STATIC || thread->count == 1) {
        if (thread->has_static_range)
            return false;
        thread->has_static_range = true;
        int64_t size = count / thread->count, remainder = count % thread->count;
        range->begin = thread->index * size + NZ_MIN(thread->index, remainder);
        range->end = range->begin + size + (thread->index < remainder);
        return true;
    }
    range->begin = atomic_load_explicit(&thread->region->next_index, memory_order_relaxed);
    do {
        if (range->begin >= count)
            return false;
        int64_t size = schedule == NZ_GUIDED
                           ? (count - range->begin - 1) / thread->count + 1
                           : (count - 1) / (DYNAMIC_RANGES_PER_THREAD * thread->count) + 1;
        range->end = NZ_MIN(range->begin + size, count);
    } while (!atomic_compare_exchange_weak(&thread->region->next_index, &range->begin, range->end));
    return true;
}
