/* The mock's memory: allocations of the exact size, which start as garbage. */
#include "mock.h"

#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ALLOCATIONS = 1024, ALIGNMENT = 256 };

static struct {
    char *start;
    size_t bytes;
} allocations[MAX_ALLOCATIONS];
static int allocation_count;

static char *to_host_pointer(CUdeviceptr address) {
    return (char *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr): the driver API */
}

static int find_allocation(const char *memory, size_t bytes) {
    for (int i = 0; i < allocation_count; i++)
        if (memory >= allocations[i].start &&
            memory + bytes <= allocations[i].start + allocations[i].bytes)
            return i;
    return -1;
}

bool mock_is_allocated(const void *memory, size_t bytes) {
    return find_allocation(memory, bytes) >= 0;
}

void mock_expose_memory(bool exposed) {
    for (int i = 0; i < allocation_count; i++)
        if (exposed)
            ASAN_UNPOISON_MEMORY_REGION(allocations[i].start, allocations[i].bytes);
        else
            ASAN_POISON_MEMORY_REGION(allocations[i].start, allocations[i].bytes);
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties) {
    REQUIRE(properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED);
    *pool = (CUmemoryPool)allocations;
    return mock_should_fail() ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, int attribute, void *value) {
    REQUIRE(pool && attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD && value);
    return mock_should_fail() ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, int attribute, void *value) {
    REQUIRE(pool && attribute != CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
    *(cuuint64_t *)value = (cuuint64_t)mock.used;
    return mock_should_fail() ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t *unclaimed, size_t *total) {
    *total = (size_t)mock.capacity;
    *unclaimed = (size_t)(mock.capacity - mock.used);
    return mock_should_fail() ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                                 CUstream stream) {
    REQUIRE(pool && bytes > 0 && allocation_count < MAX_ALLOCATIONS);
    void *memory;
    if (mock_should_fail_on(stream) || (int64_t)bytes > mock.capacity - mock.used ||
        posix_memalign(&memory, ALIGNMENT, bytes) != 0)
        return CUDA_ERROR_OUT_OF_MEMORY;
    memset(memory, MOCK_FILL_BYTE, bytes);
    ASAN_POISON_MEMORY_REGION(memory, bytes);
    allocations[allocation_count].start = memory;
    allocations[allocation_count++].bytes = bytes;
    mock.used += (int64_t)bytes;
    *address = (uintptr_t)memory;
    return CUDA_SUCCESS;
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
    int i = find_allocation(to_host_pointer(address), 1);
    REQUIRE(i >= 0 && allocations[i].start == to_host_pointer(address) && stream == mock.stream);
    mock.used -= (int64_t)allocations[i].bytes;
    free(allocations[i].start);
    allocations[i] = allocations[--allocation_count];
    return CUDA_SUCCESS;
}

/* Copies from `from`, or fills with `byte` if `from` is nullptr. */
static CUresult copy_or_fill(CUdeviceptr device, void *to, const void *from, int byte, size_t bytes,
                             CUstream stream) {
    REQUIRE(mock_is_allocated(to_host_pointer(device), bytes));
    if (mock_should_fail_on(stream))
        return CUDA_ERROR_UNKNOWN;
    mock_expose_memory(true);
    if (from)
        memcpy(to, from, bytes);
    else
        memset(to, byte, bytes);
    mock_expose_memory(false);
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char byte, size_t bytes, CUstream stream) {
    return copy_or_fill(address, to_host_pointer(address), nullptr, byte, bytes, stream);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
    REQUIRE(from && !mock_is_allocated(from, 1));
    mock.uploaded += (int64_t)bytes;
    return copy_or_fill(to, to_host_pointer(to), from, 0, bytes, stream);
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
    REQUIRE(!mock_is_allocated(to, 1));
    mock.downloaded += (int64_t)bytes;
    return copy_or_fill(from, to, to_host_pointer(from), 0, bytes, stream);
}
