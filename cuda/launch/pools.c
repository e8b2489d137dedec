/* Pooling. Tensors in host memory are staged through the GPU in batches of channels. */
#include "cuda/kernels/pools.h"

#include "cuda/backend.h"
#include "cuda/launch/stage.h"
#include "cuda/runtime/gpu.h"

nz_status nz_cuda_pool_tensor(nz_pool_request *request, nz_error *error) {
    const nz_pool_shape *shape = request->shape;
    const nz_tensor *input = request->input, *result = request->result;
    int64_t inputs = nz_tensor_count(input) / shape->planes;
    int64_t outputs = nz_tensor_count(result) / shape->planes;
    int64_t bytes = inputs * nz_staged_size(input) + outputs * nz_staged_size(result);
    int64_t batch_size = bytes ? NZ_MAX(nz_get_device_workspace_size() / bytes, 1) : shape->planes;
    NZ_SCOPED(nz_stage_free) nz_staging from = {.tensor = input};
    NZ_SCOPED(nz_stage_free) nz_staging to = {.tensor = result};
    NZ_SCOPED(nz_stage_free) nz_staging factors = {.tensor = request->factors};
    nz_pool_kernel_args args = {*shape, .input = nz_get_pool_input(request)};
    if (args.input.factors)
        args.input.factors = nz_stage_in(&factors, 0, nz_tensor_count(request->factors));
    request->used_intervals = true;
    for (int64_t first = 0; first < shape->planes && !nz_gpu_failed(); first += batch_size) {
        const int64_t end = NZ_MIN(first + batch_size, shape->planes);
        args.first = first * outputs;
        args.end = end * outputs;
        args.input.values.data = nz_stage_in(&from, first * inputs, end * inputs);
        args.out = nz_stage_reserve(&to, args.first, args.end);
        nz_gpu_run("nz_pool_windows", args.end - args.first, &args);
        nz_stage_out(&to);
    }
    return nz_take_device_status(error);
}
