/* Copies and gathers the values of tensors in device memory. */
#include "cuda/backend.h"
#include "cuda/kernels/tensors.h"
#include "cuda/runtime/gpu.h"

static float *upload_byte_values(nz_dtype type) {
    uint8_t codes[256];
    float values[NZ_COUNT(codes)];
    for (int code = 0; code < NZ_COUNT(codes); code++)
        codes[code] = (uint8_t)code;
    nz_tensor from = nz_tensor_view(codes, type, 1, (int64_t[]){NZ_COUNT(codes)});
    nz_tensor to = nz_tensor_view(values, NZ_F32, 1, from.shape);
    (void)nz_copy_on_host(&from, (nz_copy_options){}, &to,
                          nullptr); /* only a 64-bit integer can fail */
    return nz_gpu_new_copy(values, NZ_COUNT(values), sizeof *values);
}

nz_status nz_cuda_copy_tensor(const nz_tensor *from, nz_copy_options options, const nz_tensor *to,
                              nz_error *error) {
    if ((uintptr_t)from->data % nz_dtype_size(from->type) != 0)
        return nz_bad_input(error, "a tensor on the GPU must be aligned for its type");
    int64_t sources_count = 0;
    for (int axis = 0; axis < to->rank; axis++)
        sources_count += to->shape[axis];
    NZ_SCOPED(nz_gpu_cleanup)
    int64_t *sources = options.sources
                           ? nz_gpu_new_copy(options.sources, sources_count, sizeof *sources)
                           : nullptr;
    bool may_be_inexact = from->type == NZ_I64 || from->type == NZ_U64;
    NZ_SCOPED(nz_gpu_cleanup)
    unsigned *flag = may_be_inexact ? nz_gpu_new_zeroed(1, sizeof *flag) : nullptr;
    NZ_SCOPED(nz_gpu_cleanup)
    float *byte_values = nz_dtype_size(from->type) == 1 ? upload_byte_values(from->type) : nullptr;
    nz_copy_args args = {.from = from->data,
                         .type = from->type,
                         .byte_values = byte_values,
                         .factors = options.factors ? options.factors->data : nullptr,
                         .rectify = options.rectify,
                         .to = to->data,
                         .to_type = to->type,
                         .count = nz_tensor_count(to),
                         .inexact = flag};
    options.sources = sources;
    args.layout = nz_plan_copy(from, options, to);
    nz_gpu_run("nz_copy", args.count, &args);
    unsigned inexact = 0;
    if (flag)
        nz_gpu_download(&inexact, flag, sizeof inexact);
    NZ_TRY(nz_take_device_status(error));
    return inexact ? nz_bad_input(error, NZ_INEXACT_INTEGER_MESSAGE) : NZ_OK;
}

nz_status nz_cuda_gather_values(nz_gather_entry *entries, int64_t count, nz_error *error) {
    NZ_SCOPED(nz_gpu_cleanup) nz_gather_entry *copy = nz_gpu_new_copy(entries, count, sizeof *copy);
    nz_gpu_run("nz_gather", count, &(nz_gather_args){copy, count});
    nz_gpu_download(entries, copy, count * (int64_t)sizeof *copy);
    return nz_take_device_status(error);
}
