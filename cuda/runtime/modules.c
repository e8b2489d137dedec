/* Loading and launching kernels. */
#include "cuda/runtime/driver.h"
#include "numzoo/detail/threads.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

constexpr int BLOCKS_PER_MULTIPROCESSOR = 32;

/* A kernel must opt in to use more. */
constexpr int DEFAULT_SHARED_BYTES = 48 << 10;

/* A module stays loaded for the life of the process. */
typedef struct nz_gpu_module {
    struct nz_gpu_module *next;
    const void *family; /* nullptr for the common kernels */
    int compute_bits;
    CUmodule handle;
} nz_gpu_module;

/* A family's kernels are beside its plugin, as NAME.32.fatbin and NAME.64.fatbin, and the common
 * kernels are beside this back end. */
static void get_module_path(const void *family, int compute_bits, char path[PATH_MAX]) {
    Dl_info library = {.dli_fname = "unknown/unknown.so"};
    dladdr(family ? family : (const void *)nz_gpu_run, &library);
    const char *name = library.dli_fname;
    if (family)
        snprintf(path, PATH_MAX, "%.*s.%d.fatbin", (int)(strlen(name) - strlen(".so")), name,
                 compute_bits);
    else
        snprintf(path, PATH_MAX, "%.*s/common.fatbin", (int)(strrchr(name, '/') - name), name);
}

static const char *load_module(CUmodule *handle, const char *path) {
    CUresult result = cuModuleLoad(handle, path);
    return result == CUDA_ERROR_FILE_NOT_FOUND
               ? "the file is missing; build the plugin where nvcc is, or use the CPU"
               : nz_describe_cuda_result(result);
}

/* The caller holds the GPU's lock. */
static const nz_gpu_module *find_or_load_module(nz_gpu *gpu, const void *family, int compute_bits) {
    for (nz_gpu_module *module = gpu->modules; module; module = module->next)
        if (module->family == family && module->compute_bits == compute_bits)
            return module;
    char path[PATH_MAX];
    get_module_path(family, compute_bits, path);
    CUmodule handle = nullptr;
    NZ_GPU_CALL(gpu, path, load_module(&handle, path));
    nz_gpu_module *module = nz_gpu_failed() ? nullptr : malloc(sizeof *module);
    if (!module) {
        nz_gpu_fail("out of host memory");
        return nullptr;
    }
    *module = (nz_gpu_module){gpu->modules, family, compute_bits, handle};
    return gpu->modules = module;
}

int nz_gpu_get_grid_size(int64_t threads) {
    const int max_blocks = nz_get_gpu()->multiprocessor_count * BLOCKS_PER_MULTIPROCESSOR;
    return (int)NZ_MIN(nz_ceil_div(threads, NZ_THREADS), max_blocks);
}

void nz_gpu_launch(const void *family, int compute_bits, const char *kernel, int64_t threads,
                   int shared_bytes, const void *argument) {
    if (threads <= 0)
        return;
    nz_gpu *gpu = nz_get_gpu();
    pthread_mutex_lock(&gpu->lock);
    const nz_gpu_module *module = find_or_load_module(gpu, family, compute_bits);
    pthread_mutex_unlock(&gpu->lock);
    CUfunction function = nullptr;
    NZ_CUDA_CALL(gpu, kernel, cuModuleGetFunction(&function, module->handle, kernel));
    /* Every call sets the same limit, so that one host thread cannot lower it for another. */
    if (shared_bytes > DEFAULT_SHARED_BYTES - NZ_STATIC_SHARED_BYTES)
        NZ_CUDA_CALL(gpu, kernel,
                     cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                        gpu->shared_bytes));
    NZ_CUDA_CALL(gpu, kernel,
                 cuLaunchKernel(function, (unsigned)nz_gpu_get_grid_size(threads), 1, 1, NZ_THREADS,
                                1, 1, (unsigned)shared_bytes, nz_get_stream(),
                                (void *[]){(void *)argument}, nullptr));
}

void nz_gpu_run(const char *kernel, int64_t threads, const void *argument) {
    nz_gpu_launch(nullptr, 0, kernel, threads, 0, argument);
}
