#include "workload/expert_operand.h"

#include "backend/memory.h"
#include "oracle/audit_operand.h"
#include "quantize/experts.h"

#include <stdlib.h>
#include <string.h>

/* The spec that every expert resolved to; or the format's own, with its `auto`, if they differ. */
static nz_status merge_spec(const nz_format *format, const char *expert_spec, char **spec,
                            nz_error *error) {
    if (*spec && strcmp(*spec, expert_spec) == 0)
        return NZ_OK;
    char *merged = strdup(*spec ? nz_format_spec(format) : expert_spec);
    free(*spec);
    *spec = merged;
    return merged ? NZ_OK : nz_out_of_memory(error);
}

nz_status nz_make_audited_operand(const nz_format *format, const nz_tensor *x,
                                  const nz_tensor_axes *axes, nz_operand_options options,
                                  nz_operand *operand, nz_error *error) {
    if (!nz_has_per_expert_parameters(format, axes)) {
        NZ_TRY(nz_operand_make(format, x, &axes->placement, options, operand, error));
        return nz_audit_operand(operand, error);
    }
    const int64_t expert_count = x->shape[0];
    NZ_SCOPED(nz_operand_free) nz_operand merged = {};
    nz_totals totals[2] = {}; /* of the experts so far, and of the current one */
    options.totals = &totals[1];
    options.factors_out_scales = options.keeps_block_scales = false;
    for (int64_t expert = 0; expert < expert_count; expert++) {
        nz_tensor weight = nz_get_expert_view(x, expert);
        nz_placement expert_placement = nz_get_expert_placement(&axes->placement, expert);
        NZ_SCOPED(nz_operand_free) nz_operand quantized = {};
        if (options.rows)
            options.rows->first_row = expert * x->shape[1];
        NZ_TRY(nz_operand_make(format, &weight, &expert_placement, options, &quantized, error));
        NZ_TRY(nz_audit_operand(&quantized, error));
        NZ_TRY(merge_spec(format, quantized.spec, &merged.spec, error));
        totals[0] = nz_sum_totals(totals, 2);
        merged.bits_per_value += quantized.bits_per_value;
        if (options.only_measure)
            continue;
        if (expert == 0)
            NZ_TRY(nz_tensor_new_like(&quantized.values, NZ_F64, x->rank, x->shape, &merged.values,
                                      error));
        nz_tensor destination = nz_get_expert_view(&merged.values, expert);
        NZ_TRY(nz_copy_tensor(&quantized.values, (nz_copy_options){}, &destination, error));
    }
    merged.bits_per_value /= (double)expert_count;
    merged.stats = nz_finish_stats(totals, 1);
    *operand = merged;
    merged = (nz_operand){};
    return NZ_OK;
}
