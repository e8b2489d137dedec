/* Rounding a tensor, and measuring the error of doing so. */
#include "backend/memory.h"
#include "base/scope.h"
#include "quantize/operand.h"
#include "quantize/quantizer.h"

nz_dtype nz_round_type(const nz_format *format, nz_dtype input) {
    NZ_ENTRY_SCOPE;
    bool fits = nz_format_is_none(format) || nz_fits_binary32(&format->traits);
    return fits ? nz_dense_type(input) : NZ_F64;
}

static nz_status copy_tensor(const nz_tensor *x, nz_tensor *out, nz_error *error) {
    NZ_SCOPED(nz_tensor_free) nz_tensor dense = {}, output = {};
    NZ_TRY(nz_tensor_dense(x, &dense, error));
    NZ_TRY(nz_open_output(out, dense.type, &dense, &output, error));
    if (output.data != dense.data)
        NZ_TRY(nz_copy_tensor(&dense, (nz_copy_options){}, &output, error));
    if (!out->data)
        *out = nz_tensor_take(&output);
    return NZ_OK;
}

nz_status nz_round(const nz_format *format, const nz_tensor *x, const nz_placement *placement,
                   nz_tensor *out, nz_error *error) {
    NZ_ENTRY_SCOPE;
    if (nz_format_is_none(format))
        return copy_tensor(x, out, error);
    NZ_SCOPED(nz_free_quantizer) nz_quantizer quantizer;
    NZ_TRY(nz_open_quantizer(format, x, placement, &quantizer, error));
    /* A caller that allocates the output cannot know what `auto` will choose. */
    const nz_dtype type = nz_round_type(out->data ? format : quantizer.format, x->type);
    if (type == NZ_F64)
        quantizer.plan.compute_type = NZ_F64;
    return nz_run_quantizer(&quantizer, NZ_MAKE_VALUES,
                            out->data && nz_is_half(out->type) ? out->type : type, out, error);
}

nz_status nz_error_stats(const nz_format *format, const nz_tensor *x, const nz_placement *placement,
                         nz_stats *stats, double *bits_per_value, nz_error *error) {
    NZ_ENTRY_SCOPE;
    NZ_SCOPED(nz_operand_free) nz_operand measured = {};
    NZ_TRY(nz_operand_make(format, x, placement,
                           (nz_operand_options){.score = true, .only_measure = true}, &measured,
                           error));
    *stats = measured.stats;
    if (bits_per_value)
        *bits_per_value = measured.bits_per_value;
    return NZ_OK;
}

nz_status nz_compute_totals(const nz_tensor *reference, const nz_tensor *result, nz_totals *totals,
                            nz_row_errors *rows, nz_error *error) {
    NZ_SCOPED(nz_tensor_free) nz_tensor x = {}, y = {};
    NZ_TRY(nz_tensor_compact(reference, &x, error));
    NZ_TRY(nz_tensor_compact(result == reference ? &x : result, &y, error));
    if (!nz_same_shape(&x, &y))
        return nz_bad_input(error, "a result of shape %s cannot be scored against shape %s",
                            nz_shape_to_text(&y).chars, nz_shape_to_text(&x).chars);
    if (!nz_share_memory_location(&x, &y)) {
        NZ_TRY(nz_tensor_move_to(nz_get_backend(), &x, error));
        NZ_TRY(nz_tensor_move_like(&x, &y, error));
    }
    return nz_get_tensor_backend(&x)->compute_error_stats(&x, &y, totals, rows, error);
}

nz_status nz_score_with_rows(const nz_tensor *reference, const nz_tensor *result, nz_stats *stats,
                             nz_row_stats *row_stats, nz_error *error) {
    NZ_ENTRY_SCOPE;
    NZ_TRY(nz_tensor_check(reference, error));
    NZ_SCOPED(nz_free_row_errors) nz_row_errors rows = {};
    if (row_stats)
        NZ_TRY(nz_init_row_errors(reference, &rows, error));
    nz_totals totals;
    NZ_TRY(nz_compute_totals(reference, result, &totals, row_stats ? &rows : nullptr, error));
    *stats = nz_finish_stats(&totals, 1);
    if (row_stats)
        *row_stats = nz_finish_row_stats(&rows, stats);
    return NZ_OK;
}

nz_status nz_score(const nz_tensor *reference, const nz_tensor *result, nz_stats *stats,
                   nz_error *error) {
    NZ_ENTRY_SCOPE;
    return nz_score_with_rows(reference, result, stats, nullptr, error);
}
