/* The note of a summary's row. */
#include "report/diagnosis.h"
#include "report/summary.h"
#include "sweep/messages.h"

#include <math.h>

static void describe_worst_point(nz_text *note, const nz_group *group, bool names_workload) {
    NZ_SCOPED(nz_text_free) nz_text causes = {};
    nz_diagnose_row(&causes, group->worst);
    if (causes.length && names_workload)
        nz_text_add(note, "in %s, ", group->worst->workload);
    nz_text_add_text(note, &causes);
}

static void describe_tensors(nz_text *note, const nz_group *group) {
    const nz_row *first_failure = nullptr;
    int64_t failure_count = 0, collapse_count = 0;
    for (const nz_group_member *member = group->members; member < group->members + group->count;
         member++) {
        if (nz_has_failed(member->row) && failure_count++ == 0)
            first_failure = member->row;
        collapse_count += nz_has_collapsed(&member->row->point.stats);
    }
    if (first_failure) {
        nz_text_add(note, "failed on %s; in %s: %s", nz_format_count(failure_count, "tensor").chars,
                    first_failure->workload, first_failure->error);
        return;
    }
    NZ_SCOPED(nz_text_free) nz_text causes = {};
    const nz_stats pooled = nz_pool_stats(group->members, group->count);
    const bool collapsed = nz_has_collapsed(&pooled),
               has_partial_collapse = !collapsed && collapse_count > 0;
    nz_diagnose(&causes, has_partial_collapse ? &group->worst->point.input.stats : &pooled,
                group->row.input_bits, "values");
    if (has_partial_collapse)
        nz_text_add(note, "collapsed on %s; in %s, ",
                    nz_format_count(collapse_count, "tensor").chars, group->worst->workload);
    nz_text_add(note, "%s", collapsed ? "collapsed: " : "");
    nz_text_add_text(note, &causes);
}

/* A row dominates a pooled SQNR only if it holds most of the energy of all the workloads. */
static void describe_dominant_row(nz_text *note, const nz_group *group,
                                  const nz_summary_plan *plan) {
    const nz_row *dominant = nullptr;
    double max_fraction = 0.5 + 1e-9; /* two equal rows must not qualify through rounding */
    for (int64_t start = 0; start < group->count; start += plan->points_per_seed) {
        const int64_t end = start + plan->points_per_seed;
        long double total_energy = 0;
        for (int64_t i = start; plan->is_pooled && i < end; i++)
            total_energy += nz_get_signal_energy(&group->members[i]);
        for (const nz_group_member *member = group->members + start; member < group->members + end;
             member++) {
            double fraction = member->row->point.rows.max_energy_fraction;
            fraction *= plan->is_pooled ? (double)(nz_get_signal_energy(member) / total_energy) : 1;
            if (fraction > max_fraction) {
                max_fraction = fraction;
                dominant = member->row;
            }
        }
    }
    if (!dominant)
        return;
    const bool names_workload = plan->points_per_seed > 1;
    nz_text_add(note, "%sone row%s%s holds %.4g%% of the energy", note->length ? "; " : "",
                names_workload ? " of " : "", names_workload ? dominant->workload : "",
                max_fraction < 1 ? fmin(100 * max_fraction, 99.99) : 100);
}

void nz_write_note(nz_text *note, const nz_group *group, const nz_summary_plan *plan) {
    if (group->misses_min_sqnr)
        nz_text_add(note, "no format reaches %g dB; %s comes closest, at %.2f",
                    plan->selection.min_sqnr, group->first->format, group->row.worst_sqnr_db);
    else if (plan->is_comparison && plan->selection.overall)
        describe_tensors(note, group);
    else
        describe_worst_point(note, group, plan->points_per_seed > 1);
    describe_dominant_row(note, group, plan);
}
