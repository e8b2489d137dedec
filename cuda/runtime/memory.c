/* Device memory, from a stream-ordered pool. */
#include "cuda/runtime/driver.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Memory that the pool has reserved but not allocated counts as free. */
nz_status nz_gpu_get_free_memory(int64_t *bytes, nz_error *error) {
    const nz_gpu *gpu = nz_get_gpu();
    size_t unreserved = 0, total;
    cuuint64_t reserved = 0, used = 0;
    NZ_CUDA_CALL(gpu, "measuring free memory", cuMemGetInfo(&unreserved, &total));
    NZ_CUDA_CALL(gpu, "measuring the pool",
                 cuMemPoolGetAttribute(gpu->pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &reserved));
    NZ_CUDA_CALL(gpu, "measuring the pool",
                 cuMemPoolGetAttribute(gpu->pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &used));
    *bytes = (int64_t)(unreserved + reserved - used);
    return nz_take_device_status(error);
}

void *nz_gpu_new(int64_t count, size_t size) {
    const nz_gpu *gpu = nz_get_gpu();
    if (!nz_push_context(gpu))
        return nullptr;
    const int64_t bytes = NZ_MAX(count * (int64_t)size, 1);
    CUdeviceptr address = 0;
    CUresult result = cuMemAllocFromPoolAsync(&address, (size_t)bytes, gpu->pool, nz_get_stream());
    if (result != CUDA_SUCCESS)
        nz_gpu_fail("allocating %" PRId64 " bytes: %s", bytes, nz_describe_cuda_result(result));
    nz_pop_context("allocating memory", nullptr);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the driver API's addresses are integers */
    return result == CUDA_SUCCESS ? (void *)(uintptr_t)address : nullptr;
}

void *nz_gpu_new_zeroed(int64_t count, size_t size) {
    void *memory = nz_gpu_new(count, size);
    nz_gpu_clear(memory, count, size);
    return memory;
}

void *nz_gpu_new_copy(const void *host, int64_t count, size_t size) {
    void *memory = nz_gpu_new(count, size);
    nz_gpu_upload(memory, host, count * (int64_t)size);
    return memory;
}

typedef struct {
    CUcontext context;
    CUstream stream;
    void *memory;
} allocation;

/* It runs after a failure too, and after an entry has taken its status. So it records no error:
 * only an unusable context causes one, and then every later call fails. */
static void free_allocation(allocation a) {
    if (!a.memory || cuCtxPushCurrent(a.context) != CUDA_SUCCESS)
        return;
    cuMemFreeAsync((uintptr_t)a.memory, a.stream);
    cuCtxPopCurrent(&(CUcontext){});
}

void nz_gpu_free(void *memory) {
    free_allocation((allocation){nz_get_gpu()->context, nz_get_stream(), memory});
}

void nz_gpu_cleanup(void *address) {
    nz_gpu_free(*(void **)address);
}

static void release_buffer(void *owner) {
    free_allocation(*(allocation *)owner);
    free(owner);
}

nz_status nz_gpu_allocate_buffer(int64_t bytes, nz_tensor *tensor, nz_error *error) {
    allocation *owner = malloc(sizeof *owner);
    if (!owner)
        return nz_out_of_memory(error);
    *owner = (allocation){nz_get_gpu()->context, nz_get_stream(), nz_gpu_new(bytes, 1)};
    if (nz_gpu_failed()) {
        release_buffer(owner);
        return nz_take_device_status(error);
    }
    tensor->data = owner->memory;
    tensor->owner = owner;
    tensor->release = release_buffer;
    tensor->on_device = true;
    return NZ_OK;
}

void nz_gpu_clear(void *memory, int64_t count, size_t size) {
    if (memory && count > 0)
        NZ_CUDA_CALL(nz_get_gpu(), "clearing memory",
                     cuMemsetD8Async((uintptr_t)memory, 0, (size_t)count * size, nz_get_stream()));
}

/* Synchronizing also reports the errors of earlier kernels. */
static CUresult synchronize_after(CUresult queued) {
    return queued == CUDA_SUCCESS ? cuStreamSynchronize(nz_get_stream()) : queued;
}

void nz_gpu_upload(void *to, const void *from, int64_t bytes) {
    if (bytes > 0)
        NZ_CUDA_CALL(nz_get_gpu(), "copying to the GPU",
                     synchronize_after(
                         cuMemcpyHtoDAsync((uintptr_t)to, from, (size_t)bytes, nz_get_stream())));
}

void nz_gpu_download(void *to, const void *from, int64_t bytes) {
    if (bytes > 0)
        NZ_CUDA_CALL(nz_get_gpu(), "reading results",
                     synchronize_after(
                         cuMemcpyDtoHAsync(to, (uintptr_t)from, (size_t)bytes, nz_get_stream())));
    if (bytes > 0 && nz_gpu_failed())
        memset(to, 0, (size_t)bytes);
}
