#include "backend/backend.h"

#include "numzoo/device.h"

static thread_local const nz_backend *thread_backend = &nz_cpu_backend;
static thread_local void *thread_stream;

const nz_backend *nz_get_backend(void) {
    return thread_backend;
}

void nz_set_backend(const nz_backend *backend) {
    thread_backend = backend;
}

const char *nz_device_name(void) {
    return thread_backend->name;
}

void *nz_get_stream(void) {
    return thread_stream;
}

void nz_set_cuda_stream(void *stream) {
    thread_stream = stream;
}

const nz_backend *nz_get_tensor_backend(const nz_tensor *tensor) {
    return tensor->on_device ? thread_backend : &nz_cpu_backend;
}

nz_status nz_check_accessible(const nz_tensor *tensor, nz_error *error) {
    if (tensor->on_device && thread_backend == &nz_cpu_backend)
        return nz_bad_input(error, "a tensor is on a GPU, but the chosen device is the CPU");
    return NZ_OK;
}
