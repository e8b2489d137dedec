/* Gradients through quantization: straight through, and for a learnable step and zero point. */
#include "backend/memory.h"
#include "base/scope.h"
#include "numzoo/words.h"
#include "quantize/quantizer.h"

static nz_status make_dense_gradient(const nz_tensor *x, const nz_tensor *dy, nz_tensor *dense,
                                     nz_error *error) {
    NZ_TRY(nz_tensor_dense(dy, dense, error));
    if (!nz_same_shape(x, dense))
        return nz_bad_input(error, "dy has shape %s, but x has shape %s",
                            nz_shape_to_text(dense).chars, nz_shape_to_text(x).chars);
    return nz_tensor_move_like(x, dense, error);
}

nz_status nz_affine_gradients(const nz_format *format, const nz_tensor *x, const nz_tensor *dy,
                              double grad_factor, nz_tensor *dx, double *d_step,
                              double *d_zero_point, nz_error *error) {
    NZ_ENTRY_SCOPE;
    if (!nz_get_format_properties(format).learnable || format->traits.rounding != NZ_NEAREST_EVEN)
        return nz_bad_input(
            error,
            "format '%.120s': learnable gradients need an affine format that rounds to "
            "nearest_even; nz_straight_through serves the others",
            nz_format_label(format));
    NZ_SCOPED(nz_tensor_free) nz_tensor dense = {};
    NZ_SCOPED(nz_free_quantizer) nz_quantizer quantizer;
    NZ_TRY(nz_open_quantizer(format, x, nullptr, &quantizer, error));
    NZ_TRY(make_dense_gradient(x, dy, &dense, error));
    const int64_t channel_count = quantizer.plan.levels->layout.block_count;
    for (int64_t i = 0; i < channel_count; i++)
        d_step[i] = d_zero_point[i] = 0;
    quantizer.request.dy = &dense;
    quantizer.request.block_results[0] = d_step;
    quantizer.request.block_results[1] = d_zero_point;
    NZ_TRY(nz_run_quantizer(&quantizer, NZ_SUM_GRADIENTS, NZ_F32, dx, error));
    for (int64_t i = 0; i < channel_count; i++) {
        d_step[i] *= grad_factor;
        d_zero_point[i] *= grad_factor;
    }
    return NZ_OK;
}

nz_status nz_straight_through(const nz_format *format, const nz_tensor *x,
                              const nz_placement *placement, const nz_tensor *dy, bool masked,
                              nz_tensor *dx, nz_error *error) {
    NZ_ENTRY_SCOPE;
    NZ_SCOPED(nz_tensor_free) nz_tensor dense = {};
    NZ_TRY(make_dense_gradient(x, dy, &dense, error));
    if (!masked || nz_format_is_none(format) || nz_is_opaque(format))
        return nz_round(nullptr, &dense, nullptr, dx, error);
    NZ_SCOPED(nz_free_quantizer) nz_quantizer quantizer;
    NZ_TRY(nz_open_quantizer(format, x, placement, &quantizer, error));
    quantizer.request.dy = &dense;
    if (nz_format_loops(format, NZ_F32)->gradients) /* the family's rule defines what is clipped */
        return nz_run_quantizer(&quantizer, NZ_SUM_GRADIENTS, NZ_F32, dx, error);
    return nz_run_quantizer(&quantizer, NZ_MASK_CLIPPED, dense.type, dx, error);
}
