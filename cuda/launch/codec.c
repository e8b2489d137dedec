/* The back end's quantize_tensor for a block codec. */
#include "cuda/launch/codec.h"

#include "cuda/launch/family.h"
#include "cuda/launch/stage.h"
#include "cuda/runtime/gpu.h"
#include "numzoo/detail/codec_pass.h"

/* Host tensors are staged a window of bands at a time. A band is one block of every column, so its
 * values are consecutive. */
static void run_windows(const nz_quantize_request *request, nz_codec_pass pass) {
    const nz_codec_geometry *g = &pass.geometry;
    NZ_SCOPED(nz_stage_free)
    nz_staging x = {.tensor = pass.operation == NZ_READ_CODES ? nullptr : &request->x},
               out = {.tensor = pass.operation == NZ_MAKE_CODES ? nullptr : request->out};
    const int64_t band_bytes =
        (nz_staged_size(x.tensor) + nz_staged_size(out.tensor)) * g->block_size * g->column_count;
    const int64_t window_size =
        band_bytes ? NZ_MAX(nz_get_device_workspace_size() / band_bytes, 1) * g->column_count
                   : g->block_count;
    for (; pass.end_block < g->block_count && !nz_gpu_failed(); pass.first_block = pass.end_block) {
        pass.end_block = NZ_MIN(pass.first_block + window_size, g->block_count);
        const int64_t first = nz_locate_codec_block(g, pass.first_block).start;
        const int64_t end = nz_locate_codec_block(g, pass.end_block).start;
        pass.x = nz_stage_in(&x, first, end);
        pass.out = nz_stage_reserve(&out, first, end);
        nz_launch_family(request->plan->format, 32, "nz_run_codec",
                         nz_gpu_get_grid_size(pass.end_block - pass.first_block), &pass,
                         sizeof pass);
        nz_stage_out(&out);
    }
}

nz_status nz_cuda_run_codec(nz_quantize_request *request, nz_error *error) {
    const nz_codec_geometry *g = &request->plan->codec_geometry;
    if (g->block_count == 0)
        return NZ_OK;
    const bool encodes = request->operation == NZ_MAKE_CODES;
    NZ_SCOPED(nz_stage_free)
    nz_staging packed = {.tensor = encodes ? request->out : request->codes};
    const int64_t byte_count = g->block_count * nz_get_block_bytes(g->block_bits);
    NZ_SCOPED(nz_gpu_cleanup)
    unsigned long long *first_index =
        encodes ? nz_gpu_new_copy(&request->first_invalid_index, 1, sizeof *first_index) : nullptr;
    run_windows(request, (nz_codec_pass){.geometry = *g,
                                         .operation = request->operation,
                                         .x_type = (nz_float_type)request->x.type,
                                         .out_type = (nz_float_type)request->out->type,
                                         .packed = (encodes ? nz_stage_reserve
                                                            : nz_stage_in)(&packed, 0, byte_count),
                                         .first_nonfinite_index = first_index});
    if (encodes) {
        nz_stage_out(&packed);
        nz_gpu_download(&request->first_invalid_index, first_index, sizeof *first_index);
    }
    return nz_take_device_status(error);
}
