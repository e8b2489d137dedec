/* CUB launches its kernels through the CUDA runtime, which uses the thread's current context. */
#include "cub.h"

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

static const char *describe_error(cudaError_t error) {
    return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}

const char *nz_cub_sort_keys(void *workspace, size_t *workspace_bytes, uint32_t *keys,
                             uint32_t *scratch, int64_t count, CUstream stream) {
    cub::DoubleBuffer<uint32_t> buffers(keys, scratch);
    cudaError_t error =
        cub::DeviceRadixSort::SortKeys(workspace, *workspace_bytes, buffers, count, 0, 32, stream);
    if (error == cudaSuccess && workspace && buffers.Current() != keys)
        error =
            cudaMemcpyAsync(keys, scratch, count * sizeof *keys, cudaMemcpyDeviceToDevice, stream);
    return describe_error(error);
}

const char *nz_cub_exclusive_sum(void *workspace, size_t *workspace_bytes, uint64_t *numbers,
                                 int64_t count, CUstream stream) {
    return describe_error(
        cub::DeviceScan::ExclusiveSum(workspace, *workspace_bytes, numbers, count, stream));
}
