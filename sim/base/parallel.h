/* The only way to start a parallel region; .ci/scopes.py checks this. A region has numzoo's own
 * thread count, and each of its threads is inside a scope (base/scope.h). */
#ifndef NZ_BASE_PARALLEL_H
#define NZ_BASE_PARALLEL_H

#include "base/scope.h"
#include "base/threads.h"

/* How a loop's indices are divided: one range for each thread, ranges of decreasing size on demand,
 * or small ranges on demand. */
typedef enum { NZ_STATIC, NZ_GUIDED, NZ_DYNAMIC } nz_schedule;

typedef struct {
    alignas(64) _Atomic int64_t next_index;
    _Atomic int finished_count;
    /* The OpenMP team is one thread or the whole pool, because libgomp ends the threads that a team
     * leaves out. Only the first `thread_limit` of them run the region's statement. */
    int team_size, thread_limit;
    nz_scope *root;
    bool is_pending;
} nz_region;

typedef struct {
    nz_region *region;
    int index, count; /* among the threads that run the statement */
    bool has_static_range;
    nz_scope scope;
} nz_region_thread;

typedef struct {
    int64_t begin, end;
} nz_index_range;

NZ_BACKEND_API nz_region nz_plan_region(int64_t thread_limit);

/* Returns `thread`, or nullptr if this thread is beyond the region's limit. */
NZ_BACKEND_API nz_region_thread *nz_enter_region(nz_region *region, nz_region_thread *thread);
NZ_BACKEND_API void nz_leave_region(nz_region_thread *thread);
NZ_BACKEND_API bool nz_claim_range(nz_region_thread *thread, int64_t count, nz_schedule schedule,
                                   nz_index_range *range);

#define NZ_OPENMP(...) _Pragma(#__VA_ARGS__)

/* Runs the next statement on at most `thread_limit` threads, in which `this_thread->index` is
 * below that limit. Further arguments are OpenMP reduction clauses. */
#define NZ_PARALLEL(thread_limit, ...)                                                             \
    for (nz_region region = nz_plan_region(thread_limit); region.is_pending;                       \
         region.is_pending = false)                                                                \
        NZ_OPENMP(omp parallel num_threads(region.team_size) __VA_ARGS__)                          \
    for (nz_region_thread thread_state NZ_SCOPED(nz_leave_region),                                 \
         *this_thread = nz_enter_region(&region, &thread_state);                                   \
         this_thread; this_thread = nullptr)

#define NZ_SHARED_LOOP(index, count, schedule, condition)                                          \
    for (nz_index_range index_range; nz_claim_range(this_thread, count, schedule, &index_range);)  \
        for (int64_t index = index_range.begin, index_end = index_range.end;                       \
             index < index_end && (condition); index++)

/* Divides the indices below `count` among the threads of NZ_PARALLEL, which runs one such loop. It
 * ends early if nz_is_interrupted(), so nz_check_interrupt must follow the region. */
#define NZ_FOR_TASKS(index, count, schedule)                                                       \
    NZ_SHARED_LOOP(index, count, schedule, !nz_is_interrupted())

/* The same for a single pass over memory, which always completes. */
#define NZ_FOR(index, count) NZ_SHARED_LOOP(index, count, NZ_STATIC, true)

/* A region and its NZ_FOR_TASKS loop, on one thread unless `is_parallel`. */
#define NZ_PARALLEL_TASKS(index, count, schedule, is_parallel, ...)                                \
    NZ_PARALLEL ((is_parallel) ? (count) : 1, __VA_ARGS__)                                         \
        NZ_FOR_TASKS (index, count, schedule)

/* NZ_PARALLEL_TASKS for tasks that are too short to poll before each one. */
#define NZ_PARALLEL_SHORT_TASKS(index, count, is_parallel, ...)                                    \
    NZ_PARALLEL ((is_parallel) ? (count) : 1, __VA_ARGS__)                                         \
    NZ_SHARED_LOOP(index, count, NZ_STATIC, index % 256 != 255 || !nz_is_interrupted())

/* A region and its NZ_FOR loop. */
#define NZ_PARALLEL_FOR(index, count, is_parallel, ...)                                            \
    NZ_PARALLEL ((is_parallel) ? (count) : 1, __VA_ARGS__)                                         \
        NZ_FOR (index, count)

#endif
