/* The mock's devices, which share one context, and its modules, which are shared libraries. */
#include "mock.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Shared memory: the minimum opt-in limit since Ampere; the limit without opt-in; and the maximum
 * static allocation of a kernel that also uses dynamic memory. */
enum {
    MAX_SHARED_BYTES = 99 << 10,
    DEFAULT_SHARED_BYTES = 48 << 10,
    STATIC_SHARED_BYTES = 7 << 10
};

/* Each device has its own self-check. */
constexpr int DEVICE_COUNT = 3;

static struct {
    CUfunction function;
    int bytes;
} opt_in_limit;

mock_state mock = {.capacity = 1 << 30};
static int context_depth;

void mock_abort(const char *condition, const char *function) {
    fprintf(stderr, "the mock's %s requires %s\n", function, condition);
    abort();
}

static CUresult count_call(void) {
    return --mock.calls_to_failure == 0 ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

bool mock_should_fail(void) {
    REQUIRE(context_depth == 1);
    return count_call() != CUDA_SUCCESS;
}

bool mock_should_fail_on(CUstream stream) {
    REQUIRE(stream == mock.stream);
    return mock_should_fail();
}

CUresult cuInit(unsigned flags) {
    REQUIRE(flags == 0);
    return count_call();
}

CUresult cuGetErrorString(CUresult result, const char **text) {
    *text = result == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory"
            : result == CUDA_ERROR_NOT_FOUND   ? "not found"
                                               : "an injected failure";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
    *count = DEVICE_COUNT;
    return count_call();
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    REQUIRE(ordinal >= 0 && ordinal < DEVICE_COUNT);
    *device = 0;
    return count_call();
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
    REQUIRE(device == 0);
    snprintf(name, (size_t)size, "a mock on the host; not a GPU");
    return count_call();
}

CUresult cuDeviceGetAttribute(int *value, int attribute, CUdevice device) {
    REQUIRE(device == 0);
    *value = attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT ? 1 : MAX_SHARED_BYTES;
    return count_call();
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    REQUIRE(device == 0);
    *context = (CUcontext)&context_depth;
    return count_call();
}

CUresult cuCtxPushCurrent(CUcontext context) {
    REQUIRE(context == (CUcontext)&context_depth);
    context_depth++;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context) {
    REQUIRE(context_depth-- > 0);
    *context = (CUcontext)&context_depth;
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
    return mock_should_fail_on(stream) ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

/* Loads the file of the same name that the C compiler built. */
CUresult cuModuleLoad(CUmodule *module, const char *path) {
    if (mock_should_fail())
        return CUDA_ERROR_UNKNOWN;
    char mock_path[PATH_MAX];
    snprintf(mock_path, sizeof mock_path, MOCK_KERNELS "%s", strrchr(path, '/'));
    if (access(mock_path, F_OK) != 0)
        return CUDA_ERROR_FILE_NOT_FOUND;
    if (!(*module = dlopen(mock_path, RTLD_NOW | RTLD_LOCAL)))
        fprintf(stderr, "%s\n", dlerror());
    return *module ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    if (mock_should_fail())
        return CUDA_ERROR_UNKNOWN;
    return (*function = dlsym(module, name)) ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuFuncSetAttribute(CUfunction function, int attribute, int value) {
    REQUIRE(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    REQUIRE(value + STATIC_SHARED_BYTES <= MAX_SHARED_BYTES);
    opt_in_limit.function = function;
    opt_in_limit.bytes = value;
    return mock_should_fail() ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **arguments, void **extra) {
    REQUIRE(grid_x >= 1 && grid_x <= INT32_MAX && grid_y == 1 && grid_z == 1);
    REQUIRE(block_y == 1 && block_z == 1 && !extra);
    REQUIRE((int)shared_bytes <= (function == opt_in_limit.function
                                      ? opt_in_limit.bytes
                                      : DEFAULT_SHARED_BYTES - STATIC_SHARED_BYTES));
    if (mock_should_fail_on(stream))
        return CUDA_ERROR_UNKNOWN;
    mock_expose_memory(true);
    mock_run_kernel((void (*)(const void *))function, arguments[0], grid_x, block_x, shared_bytes);
    mock_expose_memory(false);
    return CUDA_SUCCESS;
}
