/* Which of a workload's formats a summary keeps, and in what order. */
#include "report/summary.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Only `compare` writes a point with no output role. A failed point has no roles at all. */
static bool is_comparison(const nz_results *results) {
    bool any_succeeded = false;
    for (const nz_row *row = results->rows; row < results->rows + results->count; row++) {
        if (nz_has_failed(row))
            continue;
        if (strcmp(row->op, "tensor") != 0 || *row->point.output.spec ||
            strcmp(row->point.accumulator, "exact") != 0)
            return false;
        any_succeeded = true;
    }
    return any_succeeded;
}

nz_summary_plan nz_plan_summary(const nz_results *results, const nz_selection *selection) {
    nz_summary_plan plan = {.selection = *selection, .is_comparison = is_comparison(results)};
    const bool lists_all = !selection->pareto && !selection->has_min_sqnr;
    plan.selection.overall |= selection->average != NZ_AVERAGE_DEFAULT ||
                              (plan.is_comparison && lists_all && !selection->workload);
    if (plan.selection.overall && selection->average == NZ_AVERAGE_DEFAULT)
        plan.selection.average = plan.is_comparison ? NZ_AVERAGE_POOLED : NZ_AVERAGE_MEAN;
    plan.is_ranking = plan.is_comparison && plan.selection.overall && lists_all;
    return plan;
}

/* NaN is the worst of either measure. */
static double get_cost(const nz_group *group) {
    return isnan(group->row.bits) ? (double)INFINITY : group->row.bits;
}

static double get_quality(double sqnr_db) {
    return isnan(sqnr_db) ? -(double)INFINITY : sqnr_db;
}

/* Costs within 0.01 bit are equal, so that a tensor scale's 32 bits do not affect the order. The
 * additional 1e-9 makes 1.01 and 1 equal despite binary rounding. */
static bool is_cheaper(double cost, double other_cost) {
    return cost < other_cost - (0.01 + 1e-9);
}

static int compare_positions(const void *left, const void *right) {
    const nz_group *a = left, *b = right;
    return (a->first > b->first) - (a->first < b->first);
}

static int compare_costs(const void *left, const void *right) {
    const double a = get_cost(left), b = get_cost(right);
    return a != b ? (a > b) - (a < b) : compare_positions(left, right);
}

/* The highest SQNR first, and NaN after -inf; then by ascending bits. */
static int compare_ranks(const void *left, const void *right) {
    const double a = ((const nz_group *)left)->row.sqnr_db;
    const double b = ((const nz_group *)right)->row.sqnr_db;
    if (!isnan(a) != !isnan(b))
        return isnan(a) ? 1 : -1;
    return islessgreater(a, b) ? (a < b) - (a > b) : compare_costs(left, right);
}

/* Equality within a tolerance is not transitive, so only a format that is itself on the front can
 * exclude another. Otherwise a chain of near-equal costs would exclude its cheap end. */
static void mark_pareto_front(nz_group *ranked, int64_t count) {
    double better_cost = INFINITY; /* the front's minimum at higher SQNRs */
    for (int64_t start = 0, end = 0; start < count; start = end) {
        const double quality = get_quality(ranked[start].row.sqnr_db);
        const double tied_cost = get_cost(&ranked[start]); /* the minimum at this SQNR */
        for (; end < count && get_quality(ranked[end].row.sqnr_db) == quality; end++) {
            const double cost = get_cost(&ranked[end]);
            ranked[end].row.pareto = quality > -INFINITY && is_cheaper(cost, better_cost) &&
                                     !is_cheaper(tied_cost, cost);
        }
        better_cost = ranked[start].row.pareto ? tied_cost : better_cost;
    }
}

static void keep_cheapest(nz_group *ranked, int64_t count, double min_sqnr) {
    double min_cost = INFINITY;
    for (const nz_group *group = ranked; group < ranked + count; group++)
        if (group->row.worst_sqnr_db >= min_sqnr)
            min_cost = fmin(min_cost, get_cost(group));
    nz_group *closest = ranked;
    for (nz_group *group = ranked; group < ranked + count; group++) {
        if (group->row.worst_sqnr_db >= min_sqnr && !is_cheaper(min_cost, get_cost(group))) {
            group->is_kept = true;
            return;
        }
        if (group->row.worst_sqnr_db > get_quality(closest->row.worst_sqnr_db))
            closest = group;
    }
    closest->is_kept = closest->misses_min_sqnr = true;
}

void nz_select_groups(nz_group *groups, int64_t count, const nz_summary_plan *plan) {
    const nz_selection *selection = &plan->selection;
    qsort(groups, (size_t)count, sizeof *groups, compare_ranks);
    mark_pareto_front(groups, count);
    if (selection->has_min_sqnr) {
        keep_cheapest(groups, count, selection->min_sqnr);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        groups[i].is_kept = groups[i].row.pareto || !selection->pareto;
    if (!plan->is_ranking)
        qsort(groups, (size_t)count, sizeof *groups,
              selection->pareto ? compare_costs : compare_positions);
}
