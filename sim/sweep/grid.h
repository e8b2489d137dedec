/* An experiment's grid: one point per task, choice and seed. A task and a seed define a job, whose
 * points share their tensors and reference. */
#ifndef NZ_SWEEP_GRID_H
#define NZ_SWEEP_GRID_H

#include "sweep/experiment.h"

typedef struct {
    int64_t task, choice, seed; /* indices */
} nz_point_index;

static inline int64_t nz_get_point_count(const nz_experiment *experiment) {
    return experiment->task_count * experiment->choice_count * experiment->seed_count;
}

static inline nz_point_index nz_get_point_index(const nz_experiment *experiment, int64_t row) {
    const int64_t seed_count = experiment->seed_count, choice_count = experiment->choice_count;
    return (nz_point_index){row / seed_count / choice_count, row / seed_count % choice_count,
                            row % seed_count};
}

static inline int64_t nz_get_job_index(const nz_experiment *experiment, nz_point_index index) {
    return index.task * experiment->seed_count + index.seed;
}

/* Whether the point is in the options' shard, if they name one. */
bool nz_is_in_shard(const nz_experiment *experiment, nz_point_index index,
                    const nz_run_options *options);
nz_status nz_check_shard(const nz_run_options *options, nz_error *error);

/* Runs the points that no earlier run finished. Gives no results on a rank other than 0. */
nz_status nz_run_grid(const nz_experiment *experiment, const nz_run_options *options,
                      nz_results **results, nz_error *error);

#endif
