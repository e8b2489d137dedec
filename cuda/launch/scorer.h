/* Reduces the partial sums that the thread blocks of scoring kernels store. */
#ifndef NZ_CUDA_SCORER_H
#define NZ_CUDA_SCORER_H

#include "numerics/row_errors.h"
#include "numerics/totals.h"
#include "numzoo/detail/device_scores.h"

typedef struct {
    nz_totals *totals;
    nz_scoring scoring; /* for the kernels */
    bool is_prescaled;
} nz_scorer;

/* Scores `count` values into `totals`. If that is nullptr, every call is a no-op. */
nz_scorer nz_scorer_new(nz_totals *totals, int64_t count);
void nz_scorer_free(nz_scorer *scorer);

/* Call after each launch. */
void nz_scorer_collect(nz_scorer *scorer, int64_t threads);

/* Call after the last launch. Returns true if the sums were out of range for binary64, so that all
 * launches must be repeated with prescaling; otherwise the totals are complete. */
bool nz_scorer_needs_rerun(nz_scorer *scorer);

/* Adds every value of two tensors in device memory to `rows`. */
nz_status nz_add_device_rows(const nz_tensor *reference, const nz_tensor *result,
                             nz_row_errors *rows, nz_error *error);

#endif
