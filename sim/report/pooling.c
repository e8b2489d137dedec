/* The error of several points as if their values were one tensor. */
#include "report/summary.h"

#include <math.h>
#include <string.h>

/* Files of schema version 1 lack the column, but an inexact point's other columns imply it. */
double nz_infer_reference_rms(const nz_row *row) {
    const nz_stats *stats = &row->point.stats;
    if (!isnan(stats->rms))
        return stats->rms;
    if (strcmp(row->op, "tensor") == 0)
        return row->point.input.stats.rms;
    return isfinite(stats->sqnr_db) && isnormal(stats->mse)
               ? (double)(sqrtl(stats->mse) * powl(10, stats->sqnr_db / 20))
               : (double)NAN;
}

nz_status nz_check_poolable(const nz_summary_plan *plan, nz_error *error) {
    for (int64_t i = 0; i < plan->member_count; i++) {
        const nz_row *row = plan->members[i].row;
        const nz_stats *stats = &row->point.stats;
        const bool lacks_count = isfinite(stats->sqnr_db) && stats->count == 0;
        if (lacks_count || (stats->sqnr_db > -INFINITY && isnan(plan->members[i].reference_rms)))
            return nz_bad_input(error,
                                "average=pooled needs the column '%s' of workload '%.200s', which "
                                "these results lack; run the sweep again, or use average=mean",
                                lacks_count ? "values" : "reference_rms", row->workload);
    }
    return NZ_OK;
}

/* A finite reference with a non-finite result is miscounted, but then the error is infinite. */
static long double count_scored_values(const nz_stats *stats) {
    const long double nonfinite = stats->nonfinite > 0 ? stats->nonfinite : 0;
    return stats->count - roundl(nonfinite * stats->count);
}

long double nz_get_signal_energy(const nz_group_member *member) {
    const long double rms = member->reference_rms > 0 ? member->reference_rms : 0;
    return rms * rms * count_scored_values(&member->row->point.stats);
}

/* The SQNR is preferred, since `mse` can leave binary64's range. */
static long double get_noise_energy(const nz_group_member *member) {
    const nz_stats *stats = &member->row->point.stats;
    if (isfinite(stats->sqnr_db))
        return nz_get_signal_energy(member) * powl(10, -stats->sqnr_db / 10);
    if (stats->sqnr_db != -INFINITY)
        return 0;
    return isfinite(stats->mse) ? stats->mse * count_scored_values(stats) : (long double)INFINITY;
}

nz_stats nz_pool_stats(const nz_group_member *members, int64_t count) {
    nz_stats pooled = {};
    long double signal = 0, noise = 0, clipping = 0, underflow = 0, scored_count = 0;
    bool any_failed = false;
    for (const nz_group_member *member = members; member < members + count; member++) {
        const nz_stats *stats = &member->row->point.stats, *input = &member->row->point.input.stats;
        const long double point_noise = get_noise_energy(member);
        any_failed |= nz_has_failed(member->row);
        signal += nz_get_signal_energy(member);
        noise += point_noise;
        clipping += input->clipping_error > 0 ? point_noise * input->clipping_error : 0;
        underflow += input->underflow_error > 0 ? point_noise * input->underflow_error : 0;
        scored_count += count_scored_values(stats);
        pooled.count += stats->count;
        pooled.clipped += (double)stats->count * input->clipped;
        pooled.flushed += (double)stats->count * input->flushed;
        pooled.nonfinite += (double)stats->count * input->nonfinite;
    }
    pooled.clipped /= (double)pooled.count;
    pooled.flushed /= (double)pooled.count;
    pooled.nonfinite /= (double)pooled.count;
    pooled.clipping_error = (double)(clipping / noise);
    pooled.underflow_error = (double)(underflow / noise);
    pooled.mse = any_failed ? (double)NAN : (double)(noise / scored_count);
    pooled.sqnr_db = any_failed         ? (double)NAN
                     : noise > 0        ? (double)(10 * log10l(signal / noise))
                     : scored_count > 0 ? (double)INFINITY
                                        : (double)NAN;
    return pooled;
}
