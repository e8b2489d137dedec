/* The steps from points to a summary: grouping, measuring, selecting and writing notes. */
#ifndef NZ_REPORT_SUMMARY_H
#define NZ_REPORT_SUMMARY_H

#include "numzoo/report.h"
#include "sweep/results.h"

typedef struct {
    const nz_row *row;
    const nz_row *first_of_workload; /* nullptr under `overall` */
    int64_t repeat;       /* how many earlier points have the same workload, format and seed */
    double reference_rms; /* NaN if it is unknown */
} nz_group_member;

/* The points of one row of a summary: one format on one workload, or on all. */
typedef struct {
    const nz_group_member *members; /* by seed */
    int64_t count;
    const nz_row *first, *worst;
    nz_summary_row row; /* the numbers alone */
    bool is_kept;
    bool misses_min_sqnr; /* it is kept only because it comes closest */
} nz_group;

typedef struct {
    nz_selection selection; /* `average` is not NZ_AVERAGE_DEFAULT if `overall` is set */
    bool is_comparison;     /* the points are from `compare` */
    bool is_ranking;        /* and the summary lists every format, the best first */
    bool is_pooled;         /* over more than one workload */
    nz_group_member *members;
    nz_group *groups; /* by the first row of their workload, and then by their own first row */
    int64_t member_count, group_count, workload_count;
    int64_t points_per_seed; /* in every group: `workload_count` under `overall`, else 1 */
} nz_summary_plan;

/* groups.c */

/* Whether `workload` equals `pattern` or matches it as a glob. nullptr matches all. */
bool nz_matches_workload(const char *pattern, const char *workload);

/* Fails if `pattern` is not nullptr and matches no workload. */
nz_status nz_check_workload_pattern(const nz_results *results, const char *pattern,
                                    nz_error *error);

/* Under `overall`, the workloads count as one, and every format must have run on them all. */
nz_status nz_group_points(const nz_results *results, nz_arena *arena, nz_summary_plan *plan,
                          nz_error *error);

/* costs.c */

/* Sets the three kinds of bits in every group's row. */
void nz_compute_costs(nz_summary_plan *plan);

/* pooling.c */

/* NaN if the row does not determine it. */
double nz_infer_reference_rms(const nz_row *row);

/* Fails if a point lacks a column that pooling needs. */
nz_status nz_check_poolable(const nz_summary_plan *plan, nz_error *error);

/* The sum of the squares of a point's finite references. */
long double nz_get_signal_energy(const nz_group_member *member);

/* Returns `count`, `mse` and `sqnr_db` over all the values (the last two are NaN if any point
 * failed), and the input's clipped, flushed and error fractions, which fully describe a
 * single-tensor workload. */
nz_stats nz_pool_stats(const nz_group_member *members, int64_t count);

/* selection.c */

/* A plan with the selection's defaults filled in, and no groups yet. */
nz_summary_plan nz_plan_summary(const nz_results *results, const nz_selection *selection);

/* Marks the Pareto front and the kept ones among one workload's groups, and sorts them. */
void nz_select_groups(nz_group *groups, int64_t count, const nz_summary_plan *plan);

/* notes.c */
void nz_write_note(nz_text *note, const nz_group *group, const nz_summary_plan *plan);

#endif
