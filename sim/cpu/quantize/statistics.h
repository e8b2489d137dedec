/* Adding a batch's errors to the totals of its tensor and of its rows. */
#ifndef NZ_CPU_QUANTIZE_STATISTICS_H
#define NZ_CPU_QUANTIZE_STATISTICS_H

#include "cpu/quantize/kernels.h"
#include "numerics/row_errors.h"
#include "numerics/totals.h"

/* The sums of the squares of references and of errors. */
typedef struct {
    double signal, noise;
} nz_energies;

constexpr nz_energies NZ_UNKNOWN_ENERGIES = {(double)NAN, (double)NAN};

/* Returns the batch's energies, or NZ_UNKNOWN_ENERGIES if it needed the general loop. */
nz_energies nz_score_batch(const nz_scored_batch *scored, nz_totals *totals);

/* Adds the batch whose first value has row-major index `start`, unless the cursor has no rows. If
 * `total` holds the batch's energies, that saves work. */
void nz_add_batch_to_rows(nz_row_cursor *cursor, int64_t start, const nz_scored_batch *scored,
                          nz_energies total);

#endif
