#include "base/threads.h"

#include "base/memory.h"

#include <omp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/single_threaded.h>
#include <unistd.h>

constexpr int MAX_THREAD_COUNT = 1024;

/* OpenMP keeps one pool for each thread that starts regions. */
static thread_local struct {
    int setting;        /* from nz_set_threads, or 0 */
    int requested_size; /* when the pool was last started */
    int size;
    size_t limited_stack_size; /* of each thread if the address space is limited, and else 0 */
    bool is_forked;
} pool;

static pthread_mutex_t start_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_start(void) {
    pthread_mutex_lock(&start_lock);
}

static void unlock_start(void) {
    pthread_mutex_unlock(&start_lock);
}

/* The threads of the forking thread's pool do not exist in the child, but libgomp would wait for
 * them. A process that has never had a second thread has no pool. */
static void disable_inherited_pool(void) {
    pool.is_forked = !__libc_single_threaded;
    unlock_start();
}

/* Linux's PF_FORKNOEXEC, in field 9 of /proc/PID/stat. Field 2 ends at the last ')'. */
static bool has_forked_without_exec(void) {
    constexpr unsigned long FORKED_WITHOUT_EXEC = 0x40;
    char line[256] = "";
    FILE *file = fopen("/proc/self/stat", "re");
    if (!file)
        return false;
    const char *field = fgets(line, sizeof line, file) ? strrchr(line, ')') : nullptr;
    fclose(file);
    for (int index = 2; field && index < 9; index++)
        field = strchr(field + 1, ' ');
    return field && (strtoul(field, nullptr, 10) & FORKED_WITHOUT_EXEC);
}

[[gnu::constructor]] static void register_fork_handlers(void) {
    /* The library may be loaded after the fork, in a child whose parent used OpenMP. */
    pool.is_forked = !__libc_single_threaded && gettid() == getpid() && has_forked_without_exec();
    pthread_atfork(lock_start, unlock_start, disable_inherited_pool);
}

void nz_set_threads(int threads) {
    pool.setting = threads > 0 ? threads : omp_get_num_procs();
}

static int get_requested_size(void) {
    if (pool.is_forked || omp_get_level() > 0)
        return 1;
    return NZ_MIN(pool.setting ? pool.setting : omp_get_max_threads(), MAX_THREAD_COUNT);
}

int nz_get_thread_count(void) {
    int requested_size = get_requested_size();
    return requested_size == pool.requested_size ? pool.size : requested_size;
}

/* OMP_STACKSIZE is a number and an optional unit: B, K (the default), M or G. */
static void apply_openmp_stack_size(pthread_attr_t *attributes) {
    const char *text = getenv(getenv("OMP_STACKSIZE") ? "OMP_STACKSIZE" : "GOMP_STACKSIZE");
    if (!text)
        return;
    int shift = strpbrk(text, "Bb") ? 0 : strpbrk(text, "Mm") ? 20 : strpbrk(text, "Gg") ? 30 : 10;
    pthread_attr_setstacksize(attributes, strtoul(text, nullptr, 10) << shift);
}

static void *wait_for_mutex(void *mutex) {
    pthread_mutex_lock(mutex);
    pthread_mutex_unlock(mutex);
    return nullptr;
}

/* How many threads, up to `max_count`, can exist at the same time. */
static int count_creatable_threads(int max_count, const pthread_attr_t *attributes) {
    NZ_SCOPED(nz_malloc_cleanup) pthread_t *threads = calloc((size_t)max_count, sizeof *threads);
    pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
    int count = 0;
    pthread_mutex_lock(&gate);
    while (threads && count < max_count &&
           pthread_create(&threads[count], attributes, wait_for_mutex, &gate) == 0)
        count++;
    pthread_mutex_unlock(&gate);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], nullptr);
    return count;
}

static bool has_limit(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

/* libgomp ends the process if it cannot create a thread, so the pool takes at most half of those
 * that can be created. The other half is left for the job's memory and for other threads. */
static void resize_pool(int requested_size) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    apply_openmp_stack_size(&attributes);
    pool.limited_stack_size = 0;
    if (has_limit(RLIMIT_AS) || has_limit(RLIMIT_DATA))
        pthread_attr_getstacksize(&attributes, &pool.limited_stack_size);
    lock_start();
    pool.requested_size = requested_size;
    pool.size = 1 + count_creatable_threads(2 * (requested_size - 1), &attributes) / 2;
#pragma omp parallel num_threads(pool.size)
    __asm__ volatile(""); /* the compiler removes an empty region */
    unlock_start();
    pthread_attr_destroy(&attributes);
}

int nz_start_thread_pool(void) {
    int requested_size = get_requested_size();
    if (requested_size == 1)
        return 1;
    if (requested_size != pool.requested_size)
        resize_pool(requested_size);
    /* Another library's smaller team may have ended threads, which libgomp would create again. */
    else if (pool.limited_stack_size &&
             !nz_can_allocate((size_t)(pool.size - 1) * pool.limited_stack_size))
        return 1;
    return pool.size;
}
