/* Opening a GPU, its context, and the calling thread's first error. */
#include "cuda/runtime/driver.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* The workspace is this fraction of the memory that is free at first. The pool retains the same
 * fraction of all memory for reuse, and releases the rest at each synchronization. */
constexpr int MEMORY_DIVISOR = 8;
constexpr int64_t MAX_WORKSPACE_BYTES = 1 << 30;

static thread_local bool has_failed;
static thread_local nz_error failure;

void nz_gpu_fail(const char *format, ...) {
    if (has_failed)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure.message, sizeof failure.message, format, arguments);
    va_end(arguments);
    has_failed = true;
}

bool nz_gpu_failed(void) {
    return has_failed;
}

nz_status nz_take_device_status(nz_error *error) {
    if (!has_failed)
        return NZ_OK;
    has_failed = false;
    return nz_failed(error, "%s: %s", nz_get_backend()->name, failure.message);
}

const char *nz_describe_cuda_result(CUresult result) {
    const char *message = nullptr;
    if (result != CUDA_SUCCESS && cuGetErrorString(result, &message) != CUDA_SUCCESS)
        return "an unknown CUDA error";
    return message;
}

bool nz_push_context(const nz_gpu *gpu) {
    CUresult result = has_failed ? CUDA_SUCCESS : cuCtxPushCurrent(gpu->context);
    if (result != CUDA_SUCCESS)
        nz_gpu_fail("entering the context: %s", nz_describe_cuda_result(result));
    return !has_failed;
}

void nz_pop_context(const char *operation, const char *message) {
    const char *pop_message = nz_describe_cuda_result(cuCtxPopCurrent(&(CUcontext){}));
    if (message || pop_message)
        nz_gpu_fail("%s: %s", operation, message ? message : pop_message);
}

#define CUDA_TRY(call)                                                                             \
    do {                                                                                           \
        CUresult result = (call);                                                                  \
        if (result != CUDA_SUCCESS)                                                                \
            return result;                                                                         \
    } while (0)

static CUresult create_pool(nz_gpu *gpu, CUdevice device, size_t *free_bytes) {
    size_t total_bytes;
    CUDA_TRY(cuMemGetInfo(free_bytes, &total_bytes));
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device}};
    CUDA_TRY(cuMemPoolCreate(&gpu->pool, &properties));
    return cuMemPoolSetAttribute(gpu->pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                                 &(cuuint64_t){total_bytes / MEMORY_DIVISOR});
}

static CUresult init_gpu(nz_gpu *gpu, int index, size_t *free_bytes) {
    CUdevice device;
    char model[128];
    CUDA_TRY(cuDeviceGet(&device, index));
    CUDA_TRY(cuDeviceGetName(model, sizeof model, device));
    snprintf(gpu->name, sizeof gpu->name, "cuda:%d (%s)", index, model);
    CUDA_TRY(cuDeviceGetAttribute(&gpu->multiprocessor_count,
                                  CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device));
    CUDA_TRY(cuDeviceGetAttribute(&gpu->shared_bytes,
                                  CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, device));
    gpu->shared_bytes -= NZ_STATIC_SHARED_BYTES;
    CUDA_TRY(cuDevicePrimaryCtxRetain(&gpu->context, device));
    CUDA_TRY(cuCtxPushCurrent(gpu->context));
    CUresult pool_result = create_pool(gpu, device, free_bytes);
    CUDA_TRY(cuCtxPopCurrent(&(CUcontext){}));
    return pool_result;
}

nz_status nz_gpu_open(int index, nz_backend *backend, nz_error *error) {
    nz_gpu *gpu = malloc(sizeof *gpu);
    if (!gpu)
        return nz_out_of_memory(error);
    *gpu = (nz_gpu){.lock = PTHREAD_MUTEX_INITIALIZER};
    size_t free_bytes;
    CUresult result = init_gpu(gpu, index, &free_bytes);
    if (result != CUDA_SUCCESS) {
        free(gpu);
        return nz_failed(error, "GPU %d cannot be opened: %s", index,
                         nz_describe_cuda_result(result));
    }
    backend->name = gpu->name;
    backend->device = gpu;
    backend->capabilities.workspace_bytes =
        NZ_MIN((int64_t)free_bytes / MEMORY_DIVISOR, MAX_WORKSPACE_BYTES);
    return NZ_OK;
}

nz_status nz_gpu_count(int *count, nz_error *error) {
    const char *message = nz_describe_cuda_result(cuInit(0));
    if (!message)
        message = nz_describe_cuda_result(cuDeviceGetCount(count));
    if (message || *count == 0)
        return nz_bad_input(error, "%s", message ? message : "there is no GPU");
    return NZ_OK;
}
