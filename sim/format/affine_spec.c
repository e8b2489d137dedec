/* Builds an `affine` format from the caller's arrays. */
#include "base/scope.h"
#include "base/text.h"
#include "numzoo/quantize.h"
#include "presets.h"

static void add_list(nz_text *spec, const char *key, const float *values, int64_t count) {
    nz_text_add(spec, ",%s=[", key);
    for (int64_t i = 0; i < count; i++)
        nz_text_add(spec, "%s,", nz_number_to_text(values[i]).chars);
    nz_text_add(spec, "]");
}

nz_status nz_format_affine(const nz_affine *affine, nz_format **format, nz_error *error) {
    NZ_ENTRY_SCOPE;
    NZ_SCOPED(nz_text_free) nz_text spec = {};
    nz_text_add(&spec, NZ_AFFINE_FAMILY ":quant_min=%d,quant_max=%d,edge=%s", affine->quant_min,
                affine->quant_max, affine->edge_clipped ? "clipped" : "inside");
    if (affine->zero_point_type)
        nz_text_add(&spec, ",zero_point_type=%s", affine->zero_point_type);
    if (affine->steps > 1 || affine->zero_points > 1)
        nz_text_add(&spec, ",axis=%d", affine->axis);
    add_list(&spec, "step", affine->step, affine->steps);
    add_list(&spec, "zero_point", affine->zero_point, affine->zero_points);
    return spec.failed ? nz_out_of_memory(error) : nz_format_parse(spec.chars, format, error);
}
