#include "base/memory.h"

#include <pthread.h>
#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

constexpr size_t HEADER_SIZE = 64;
constexpr size_t HUGE_PAGE_SIZE = 2 << 20;
constexpr size_t MAX_POOLED_BYTES = 128 << 20;
constexpr int POOL_SLOTS = 16;

#ifdef __SANITIZE_ADDRESS__
constexpr size_t MIN_POOLED_SIZE = SIZE_MAX; /* pooling would hide overruns from ASan */
#else
constexpr size_t MIN_POOLED_SIZE = 256 << 10;
#endif

/* Oldest first. Each allocation starts with its own size. */
static size_t *pool[POOL_SLOTS];
static int pooled_count;
static size_t pooled_bytes;
static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;

static size_t *remove_from_pool(int slot) {
    size_t *allocation = pool[slot];
    pooled_bytes -= *allocation;
    memmove(pool + slot, pool + slot + 1, (size_t)(--pooled_count - slot) * sizeof *pool);
    return allocation;
}

static size_t *take_from_pool(size_t bytes) {
    size_t *allocation = nullptr;
    pthread_mutex_lock(&pool_lock);
    for (int slot = pooled_count - 1; slot >= 0 && !allocation; slot--)
        if (*pool[slot] >= bytes && *pool[slot] <= bytes + bytes / 4)
            allocation = remove_from_pool(slot);
    pthread_mutex_unlock(&pool_lock);
    return allocation;
}

static void lock_pool(void) {
    pthread_mutex_lock(&pool_lock);
}

static void unlock_pool(void) {
    pthread_mutex_unlock(&pool_lock);
}

[[gnu::constructor]] static void register_fork_handlers(void) {
    pthread_atfork(lock_pool, unlock_pool, unlock_pool);
}

static bool can_map(size_t size) {
    void *mapping = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return mapping != MAP_FAILED && munmap(mapping, size) == 0;
}

bool nz_can_allocate(size_t size) {
    constexpr size_t RESERVE_SIZE = 16 << 20;
    if (can_map(size + RESERVE_SIZE))
        return true;
    lock_pool();
    while (pooled_count > 0)
        free(remove_from_pool(0));
    unlock_pool();
    return can_map(size + RESERVE_SIZE);
}

nz_status nz_check_memory_reserve(nz_error *error) {
    return nz_can_allocate(0) ? NZ_OK : nz_out_of_memory(error);
}

static size_t *allocate_aligned(size_t bytes) {
    if (bytes >= MIN_POOLED_SIZE && !nz_can_allocate(bytes))
        return nullptr;
    bool huge = bytes >= NZ_MAX(HUGE_PAGE_SIZE, MIN_POOLED_SIZE);
    void *allocation = nullptr;
    if (posix_memalign(&allocation, huge ? HUGE_PAGE_SIZE : HEADER_SIZE, bytes) != 0)
        return nullptr;
    if (huge)
        madvise(allocation, bytes, MADV_HUGEPAGE);
    *(size_t *)allocation = bytes;
    return allocation;
}

void *nz_buffer_new(int64_t count, size_t size) {
    size_t bytes;
    if (ckd_mul(&bytes, count, size) || bytes > SIZE_MAX / 4)
        return nullptr;
    bytes += HEADER_SIZE;
    size_t *allocation = bytes >= MIN_POOLED_SIZE ? take_from_pool(bytes) : nullptr;
    if (!allocation)
        allocation = allocate_aligned(bytes);
    return allocation ? (char *)allocation + HEADER_SIZE : nullptr;
}

void nz_buffer_free(void *buffer) {
    if (!buffer)
        return;
    size_t *allocation = (size_t *)((char *)buffer - HEADER_SIZE);
    if (*allocation < MIN_POOLED_SIZE || *allocation > MAX_POOLED_BYTES) {
        free(allocation);
        return;
    }
    pthread_mutex_lock(&pool_lock);
    while (pooled_count == POOL_SLOTS || pooled_bytes + *allocation > MAX_POOLED_BYTES)
        free(remove_from_pool(0));
    pool[pooled_count++] = allocation;
    pooled_bytes += *allocation;
    pthread_mutex_unlock(&pool_lock);
}

bool nz_grow_array(void *address, int64_t count, size_t item_size) {
    void **array = address;
    if (count & (count - 1))
        return true;
    void *grown = reallocarray(*array, 2 * (size_t)count + 1, item_size);
    if (grown)
        *array = grown;
    return grown != nullptr;
}

void nz_buffer_cleanup(void *address) {
    nz_buffer_free(*(void **)address);
}

void nz_malloc_cleanup(void *address) {
    free(*(void **)address);
}
