#include "workload/role_result.h"

#include "backend/memory.h"

#include <math.h>
#include <string.h>

static nz_status sum_operand_errors(const nz_tensor *tensor, const nz_operand *operand,
                                    nz_totals *totals, nz_error *error) {
    NZ_SCOPED(nz_tensor_free) nz_tensor values = {};
    const nz_copy_options copying = {.factors = &operand->factors};
    NZ_TRY(nz_tensor_new_copy(&operand->values, copying, NZ_F64, &values, error));
    return nz_compute_totals(tensor, &values, totals, nullptr, error);
}

/* nz_score cannot detect clipping, so those fractions are weighted means of the operands' own. */
static void average_fractions(const nz_operand *const *operands, int count,
                              nz_role_result *result) {
    nz_stats *all = &result->stats;
    bool has_error = all->mse > 0 && isfinite(all->mse);
    result->bits = all->clipped = all->flushed = 0;
    if (has_error)
        all->clipping_error = all->underflow_error = all->rounding_error = 0;
    for (int i = 0; i < count; i++) {
        const nz_stats *part_stats = &operands[i]->stats;
        if (part_stats->count == 0)
            continue;
        double value_fraction = (double)part_stats->count / (double)all->count;
        result->bits += value_fraction * operands[i]->bits_per_value;
        all->clipped += value_fraction * part_stats->clipped;
        all->flushed += value_fraction * part_stats->flushed;
        if (!has_error || !(part_stats->mse > 0))
            continue;
        double error_fraction =
            part_stats->mse / all->mse * ((double)part_stats->scored / (double)all->scored);
        all->clipping_error += error_fraction * part_stats->clipping_error;
        all->underflow_error += error_fraction * part_stats->underflow_error;
        all->rounding_error += error_fraction * part_stats->rounding_error;
    }
}

nz_status nz_describe_role(const nz_tensor *tensors, const nz_operand *const *operands, int count,
                           const char *common_spec, nz_role_result *result, nz_error *error) {
    if (count == 0) {
        *result = (nz_role_result){
            "", NAN, {0, 0, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN}};
        return NZ_OK;
    }
    *result = (nz_role_result){operands[0]->spec, operands[0]->bits_per_value, operands[0]->stats};
    if (count == 1)
        return NZ_OK;
    for (int i = 1; i < count; i++)
        if (strcmp(operands[i]->spec, operands[0]->spec) != 0)
            result->spec = common_spec;
    nz_totals totals[NZ_MAX_OPERANDS];
    for (int i = 0; i < count; i++)
        NZ_TRY(sum_operand_errors(&tensors[i], operands[i], &totals[i], error));
    result->stats = nz_finish_stats(totals, count);
    average_fractions(operands, count, result);
    return NZ_OK;
}

nz_status nz_describe_sums(const nz_accumulator_config *config, nz_accumulator_stats sum_stats,
                           const nz_tensor *reference, const nz_tensor *exact,
                           const nz_tensor *result, nz_sums_result *sums, nz_error *error) {
    nz_stats sum_error, operand_error;
    NZ_TRY(nz_score(exact, result, &sum_error, error));
    NZ_TRY(nz_score(reference, exact, &operand_error, error));
    const nz_format *outer = config->stages[NZ_OUTER_STAGE].format;
    int bits =
        config->stages[NZ_SUM_STAGE].format->traits.width + (outer ? outer->traits.width : 0);
    *sums = (nz_sums_result){
        bits, sum_error.sqnr_db, operand_error.sqnr_db, (double)sum_stats.overflows, NAN, NAN};
    if (isfinite(sum_stats.peak)) {
        bool zeros = sum_stats.peak == 0;
        sums->lossless_frac_bits = zeros ? 0 : -ilogb(sum_stats.lsb);
        sums->lossless_bits = zeros ? 0 : ilogb(sum_stats.peak) + 2 + sums->lossless_frac_bits;
    }
    return NZ_OK;
}

nz_sums_result nz_exact_sums(double sqnr_db) {
    return (nz_sums_result){NAN, INFINITY, sqnr_db, 0, NAN, NAN};
}
