/* A row for each workload and format, with averages over seeds and, if asked, over workloads. */
#include "report/summary.h"

#include "base/scope.h"

#include <float.h>
#include <gsl/gsl_cdf.h>
#include <math.h>

/* The SQNR of the seed whose points begin at `members`. */
static long double get_seed_sqnr(const nz_group_member *members, const nz_summary_plan *plan) {
    if (plan->is_pooled)
        return nz_pool_stats(members, plan->points_per_seed).sqnr_db;
    long double sum = 0;
    for (int64_t i = 0; i < plan->points_per_seed; i++)
        sum += members[i].row->point.stats.sqnr_db;
    return sum / (long double)plan->points_per_seed;
}

static void average_seeds(nz_group *group, const nz_summary_plan *plan) {
    nz_summary_row *row = &group->row;
    long double sum = 0, squares = 0;
    for (int64_t start = 0; start < group->count; start += plan->points_per_seed, row->seeds++)
        sum += get_seed_sqnr(group->members + start, plan);
    double seeds = (double)row->seeds, mean = (double)(sum / seeds);
    for (int64_t start = 0; seeds > 1 && start < group->count; start += plan->points_per_seed)
        squares += powl(get_seed_sqnr(group->members + start, plan) - mean, 2);
    double half_width =
        seeds > 1 && isfinite(mean)
            ? gsl_cdf_tdist_Pinv(0.975, seeds - 1) * sqrt((double)squares / (seeds - 1) / seeds)
            : (double)NAN;
    row->sqnr_db = mean;
    row->sqnr_low_db = mean - half_width;
    row->sqnr_high_db = mean + half_width;
}

/* Each is NaN if no value contributes. */
typedef struct {
    double mean, min, max;
} column_stats;

/* Of the numbers at `offset` in the group's rows. The mean leaves out those above `limit`. */
static column_stats measure_column(const nz_group *group, size_t offset, double limit) {
    column_stats stats = {NAN, NAN, NAN};
    long double sum = 0;
    int64_t count = 0;
    for (int64_t i = 0; i < group->count; i++) {
        const double value = *(const double *)((const char *)group->members[i].row + offset);
        stats.min = value < stats.min || isnan(stats.min) ? value : stats.min;
        stats.max = value > stats.max || isnan(stats.max) ? value : stats.max;
        sum += value <= limit ? value : 0;
        count += value <= limit;
    }
    stats.mean = count ? (double)(sum / count) : (double)NAN;
    return stats;
}

/* A point with no finite reference has a NaN SQNR, but adds nothing to a pooled one. */
static const nz_row *find_worst_point(const nz_group *group, bool is_pooled) {
    const nz_row *worst = nullptr;
    for (int64_t i = 0; i < group->count; i++) {
        const nz_row *row = group->members[i].row;
        const double sqnr = row->point.stats.sqnr_db;
        if (isnan(sqnr) ? !is_pooled || nz_has_failed(row)
                        : !worst || sqnr < worst->point.stats.sqnr_db)
            worst = row;
    }
    return worst ? worst : group->first;
}

static void measure_group(nz_group *group, const nz_summary_plan *plan) {
    nz_summary_row *row = &group->row;
    group->worst = find_worst_point(group, plan->is_pooled);
    row->worst_sqnr_db = group->worst->point.stats.sqnr_db;
    row->max_abs_error =
        measure_column(group, offsetof(nz_row, point.stats.max_abs_error), INFINITY).max;
    average_seeds(group, plan);
    /* In both means, -inf outweighs +inf. */
    if (isnan(row->sqnr_db) && row->worst_sqnr_db == -INFINITY)
        row->sqnr_db = -INFINITY;
    column_stats medians =
        measure_column(group, offsetof(nz_row, point.rows.median_sqnr_db), INFINITY);
    row->median_row_sqnr_db = medians.min == -INFINITY ? medians.min : medians.mean;
}

/* The mean over the points with accumulator error. Exact points (infinite SQNR), including those
 * that cannot use the accumulator, are excluded so that they do not hide the others. */
static double average_accumulator_sqnr(const nz_group *group) {
    double mean = measure_column(group, offsetof(nz_row, point.sums.sqnr_db), DBL_MAX).mean;
    bool is_exact = true;
    for (int64_t i = 0; i < group->count; i++)
        is_exact &= group->members[i].row->point.sums.sqnr_db == INFINITY;
    return is_exact ? (double)INFINITY : mean;
}

/* Computes the fixed-point format that holds every point's sums. Mean widths would be too
 * narrow. */
static void merge_lossless_widths(const nz_group *group, nz_sums_result *all) {
    double integer_bits = NAN, fraction_bits = NAN;
    for (int64_t i = 0; i < group->count; i++) {
        const nz_sums_result *sums = &group->members[i].row->point.sums;
        if (sums->lossless_bits > 0) {
            integer_bits = fmax(integer_bits, sums->lossless_bits - sums->lossless_frac_bits);
            fraction_bits = fmax(fraction_bits, sums->lossless_frac_bits);
        }
    }
    if (!isnan(integer_bits)) {
        all->lossless_bits = integer_bits + fraction_bits;
        all->lossless_frac_bits = fraction_bits;
    }
}

static nz_row average_points(const nz_group *group, const nz_summary_plan *plan) {
    nz_row mean = *group->first;
    if (plan->points_per_seed > 1)
        mean.workload = "all";
    for (const nz_column *column = nz_columns; column < nz_columns + nz_column_count; column++)
        if (column->kind == NZ_REAL_COLUMN)
            *(double *)nz_get_cell(&mean, column) =
                measure_column(group, column->offset, INFINITY).mean;
    mean.point.sums.sqnr_db = average_accumulator_sqnr(group);
    merge_lossless_widths(group, &mean.point.sums);
    if (plan->is_pooled)
        mean.point.stats.mse = nz_pool_stats(group->members, group->count).mse;
    return mean;
}

static nz_status add_row(nz_summary *summary, const nz_group *group, const nz_summary_plan *plan,
                         nz_error *error) {
    static const char *const average_names[] = {
        [NZ_AVERAGE_DEFAULT] = "", [NZ_AVERAGE_POOLED] = "pooled", [NZ_AVERAGE_MEAN] = "mean"};
    NZ_TRY(nz_results_put(summary->means, summary->count, average_points(group, plan), error));
    const nz_row *mean = &summary->means->rows[summary->count];
    nz_summary_row *row = &summary->rows[summary->count++];
    *row = group->row;
    row->format = mean->format;
    if (group->misses_min_sqnr)
        *row = (nz_summary_row){nullptr, "",  row->seeds, NAN, NAN, NAN,
                                NAN,     NAN, NAN,        NAN, NAN, .median_row_sqnr_db = NAN};
    row->workload = mean->workload;
    row->average = average_names[plan->selection.average];
    NZ_SCOPED(nz_text_free) nz_text note = {};
    nz_write_note(&note, group, plan);
    return nz_arena_copy_text(&summary->means->arena, &note, &row->note, error);
}

/* For one seed. */
static int64_t count_values(const nz_group *group) {
    int64_t value_count = 0;
    for (int64_t i = 0; i < group->count; i++)
        value_count += group->members[i].row->point.stats.count;
    return value_count / group->row.seeds;
}

static nz_status check_selection(const nz_selection *selection, nz_error *error) {
    if (selection->has_min_sqnr && isnan(selection->min_sqnr))
        return nz_bad_input(error, "min_sqnr=NaN: expected a number of decibels");
    if (selection->has_min_sqnr && selection->pareto)
        return nz_bad_input(error, "min_sqnr=%g: give either min_sqnr or pareto, not both",
                            selection->min_sqnr);
    if ((unsigned)selection->average > NZ_AVERAGE_MEAN)
        return nz_bad_input(error, "average=%d: expected a value of nz_average",
                            selection->average);
    return NZ_OK;
}

nz_status nz_summarize(const nz_results *results, const nz_selection *selection,
                       nz_summary *summary, nz_error *error) {
    NZ_ENTRY_SCOPE;
    NZ_TRY(check_selection(selection, error));
    NZ_SCOPED(nz_arena_free) nz_arena arena = {};
    nz_summary_plan plan = nz_plan_summary(results, selection);
    NZ_TRY(nz_group_points(results, &arena, &plan, error));
    plan.is_pooled = plan.selection.average == NZ_AVERAGE_POOLED && plan.workload_count > 1;
    if (plan.is_pooled || (plan.is_comparison && plan.selection.overall)) /* its notes pool too */
        NZ_TRY(nz_check_poolable(&plan, error));
    nz_compute_costs(&plan);
    nz_group *const groups = plan.groups;
    for (int64_t start = 0, end = 0; start < plan.group_count; start = end) {
        const nz_row *workload = groups[start].members->first_of_workload;
        for (; end < plan.group_count && groups[end].members->first_of_workload == workload; end++)
            measure_group(&groups[end], &plan);
        nz_select_groups(groups + start, end - start, &plan);
    }

    NZ_SCOPED(nz_summary_free) nz_summary created = {.workload_count = plan.workload_count};
    int64_t kept_count = 0;
    for (int64_t i = 0; i < plan.group_count; i++) {
        kept_count += groups[i].is_kept;
        if (plan.selection.overall) /* the maximum, because a failed point has no values */
            created.value_count = NZ_MAX(created.value_count, count_values(&groups[i]));
    }
    NZ_TRY(nz_results_new(kept_count, &created.means, error));
    NZ_TRY(NZ_ALLOCATE(&created.means->arena, created.rows, kept_count, error));
    for (int64_t i = 0; i < plan.group_count; i++)
        if (groups[i].is_kept)
            NZ_TRY(add_row(&created, &groups[i], &plan, error));
    *summary = created;
    created = (nz_summary){};
    return NZ_OK;
}

void nz_summary_free(nz_summary *summary) {
    nz_results_free(summary->means); /* its arena also holds the rows and their notes */
    *summary = (nz_summary){};
}
