/* Filters points by workload, and groups those that a report shows as one row. */
#include "report/summary.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

bool nz_matches_workload(const char *pattern, const char *workload) {
    return !pattern || strcmp(pattern, workload) == 0 || fnmatch(pattern, workload, 0) == 0;
}

nz_status nz_check_workload_pattern(const nz_results *results, const char *pattern,
                                    nz_error *error) {
    for (int64_t i = 0; i < results->count; i++)
        if (nz_matches_workload(pattern, results->rows[i].workload))
            return NZ_OK;
    if (!pattern || results->count == 0)
        return NZ_OK;
    return nz_bad_input(error, "no workload matches '%.200s'; the first is called '%.200s'",
                        pattern, results->rows[0].workload);
}

static int compare_jobs(const nz_row *a, const nz_row *b) {
    const int order = strcmp(a->workload, b->workload);
    return order ? order : COMPARE(a->seed, b->seed);
}

static int compare_by_job_and_format(const void *left, const void *right) {
    const nz_row *a = ((const nz_group_member *)left)->row,
                 *b = ((const nz_group_member *)right)->row;
    int order = compare_jobs(a, b);
    order = order ? order : strcmp(a->format, b->format);
    return order ? order : COMPARE(a, b);
}

static int compare_keys(const nz_group_member *a, const nz_group_member *b) {
    int order = COMPARE(a->first_of_workload, b->first_of_workload);
    order = order ? order : strcmp(a->row->format, b->row->format);
    return order ? order : COMPARE(a->repeat, b->repeat);
}

static int compare_by_key_and_seed(const void *left, const void *right) {
    const nz_group_member *a = left, *b = right;
    int order = compare_keys(a, b);
    order = order ? order : COMPARE(a->row->seed, b->row->seed);
    return order ? order : COMPARE(a->row, b->row);
}

static int compare_by_first_row(const void *left, const void *right) {
    const nz_group *a = left, *b = right;
    int order = COMPARE(a->members->first_of_workload, b->members->first_of_workload);
    return order ? order : COMPARE(a->first, b->first);
}

/* The points of one job have the same reference. `repeat` keeps a format that is listed twice from
 * counting as twice the seeds. */
static void annotate_jobs(nz_group_member *members, int64_t count) {
    for (int64_t start = 0, end = 0; start < count; start = end) {
        double rms = NAN;
        for (; end < count && compare_jobs(members[start].row, members[end].row) == 0; end++) {
            rms = fmax(rms, members[end].reference_rms);
            if (end > start && strcmp(members[end].row->format, members[end - 1].row->format) == 0)
                members[end].repeat = members[end - 1].repeat + 1;
        }
        for (int64_t i = start; i < end; i++)
            if (isnan(members[i].reference_rms))
                members[i].reference_rms = rms;
    }
}

static void count_workloads(nz_summary_plan *plan) {
    nz_group_member *members = plan->members;
    for (int64_t start = 0, end = 0; start < plan->member_count;
         start = end, plan->workload_count++) {
        const nz_row *first = members[start].row;
        for (; end < plan->member_count && strcmp(members[end].row->workload, first->workload) == 0;
             end++)
            first = NZ_MIN(first, members[end].row);
        for (int64_t i = start; i < end; i++)
            members[i].first_of_workload = plan->selection.overall ? nullptr : first;
    }
}

static nz_status check_complete(const nz_group *group, int64_t points_per_seed, nz_error *error) {
    for (int64_t start = 0; start < group->count; start += points_per_seed) {
        const nz_row *row = group->members[start].row;
        int64_t last = start + points_per_seed - 1;
        if (last >= group->count || group->members[last].row->seed != row->seed)
            return nz_bad_input(error,
                                "format '%.200s' lacks some workloads for seed %" PRId64
                                ", so its average over them is not comparable",
                                row->format, row->seed);
    }
    return NZ_OK;
}

nz_status nz_group_points(const nz_results *results, nz_arena *arena, nz_summary_plan *plan,
                          nz_error *error) {
    NZ_TRY(nz_check_workload_pattern(results, plan->selection.workload, error));
    nz_group_member *members;
    NZ_TRY(NZ_ALLOCATE(arena, members, results->count, error));
    NZ_TRY(NZ_ALLOCATE(arena, plan->groups, results->count, error));
    int64_t count = 0;
    for (const nz_row *row = results->rows; row < results->rows + results->count; row++)
        if (nz_matches_workload(plan->selection.workload, row->workload))
            members[count++] = (nz_group_member){row, .reference_rms = nz_infer_reference_rms(row)};
    plan->members = members;
    plan->member_count = count;
    qsort(members, (size_t)count, sizeof *members, compare_by_job_and_format);
    annotate_jobs(members, count);
    count_workloads(plan);
    plan->points_per_seed = plan->selection.overall ? plan->workload_count : 1;
    qsort(members, (size_t)count, sizeof *members, compare_by_key_and_seed);
    for (int64_t start = 0, end = 0; start < count; start = end) {
        nz_group *group = &plan->groups[plan->group_count++];
        *group = (nz_group){&members[start], .first = members[start].row};
        for (; end < count && compare_keys(&members[start], &members[end]) == 0;
             end++, group->count++)
            group->first = NZ_MIN(group->first, members[end].row);
    }
    qsort(plan->groups, (size_t)plan->group_count, sizeof *plan->groups, compare_by_first_row);
    for (int64_t i = 0; i < plan->group_count; i++)
        NZ_TRY(check_complete(&plan->groups[i], plan->points_per_seed, error));
    return NZ_OK;
}
