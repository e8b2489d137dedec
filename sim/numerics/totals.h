/* Error statistics on the host: from any back end's partial scores to a tensor's nz_stats. */
#ifndef NZ_NUMERICS_TOTALS_H
#define NZ_NUMERICS_TOTALS_H

#include "base/error.h"
#include "numzoo/detail/error_sums.h"
#include "numzoo/quantize.h"

/* Long doubles have the range to hold the squares of any binary64 numbers. */
typedef struct nz_totals {
    alignas(64) long double at[NZ_SCORE_COUNT];
    int64_t count;
} nz_totals;

constexpr nz_prescales NZ_NO_PRESCALES = {1, 1, 1};

/* Squares of magnitudes between this and its reciprocal can be summed in binary64. */
constexpr double NZ_MAX_SAFE_MAGNITUDE = 0x1p400;

/* It does not change `count`. */
NZ_BACKEND_API void nz_add_scores(nz_totals *totals, const nz_scores *scores);

/* `totals` were summed with no prescales. Returns true if their squares left the safe range, so
 * that they must be summed again under `prescales`, which are then removed. */
NZ_BACKEND_API bool nz_choose_prescales(const nz_totals *totals, nz_prescales *prescales);
NZ_BACKEND_API void nz_remove_prescales(nz_totals *totals, nz_prescales prescales);

static inline long double nz_get_squared_error(const nz_totals *totals) {
    return totals->at[NZ_SCORE_CLIPPING] + totals->at[NZ_SCORE_UNDERFLOW] +
           totals->at[NZ_SCORE_ROUNDING];
}

nz_totals nz_sum_totals(const nz_totals *totals, int count);
nz_stats nz_finish_stats(const nz_totals *totals, int count);

#endif
