/* The GEMM epilogue: it scales each row of a tile, adds the bias and stores it. Outputs that this
 * leaves unresolved are recomputed when the tile is complete. */
#include "base/prefetch.h"
#include "base/scope.h"
#include "cpu/gemm/worker.h"

#include <string.h>

static double *get_output_row(const nz_worker *worker, int row) {
    return worker->c->out + worker->origin.in[NZ_OUT] + worker->out_at[NZ_A].at[row];
}

/* A NaN result is final if an operand's vector contains a NaN. Any other marks an output for exact
 * recomputation. */
static void mark_unresolved_outputs(nz_worker *worker, int row, double *results) {
    int columns = worker->out_at[NZ_B].count;
    bool is_final =
        worker->plan->algorithm == NZ_ALGORITHM_BLAS || isnan(worker->bit_ranges[NZ_A][row].norm);
    if (!worker->any_unresolved)
        memset(worker->unresolved, 0, (size_t)columns * sizeof worker->unresolved[0]);
    worker->any_unresolved = true;
    for (int column = 0; column < columns; column++) {
        if (!isnan(results[column]))
            continue;
        results[column] = NAN; /* the canonical NaN */
        if (!is_final && !isnan(worker->bit_ranges[NZ_B][column].norm))
            worker->unresolved[column][row / 64] |= UINT64_C(1) << row % 64;
    }
}

void nz_finish_tile_row(nz_worker *worker, int row, const nz_sums *sums) {
    const nz_contraction *c = worker->c;
    const nz_offsets *columns = &worker->out_at[NZ_B];
    const double *prefetched_row =
        get_output_row(worker, NZ_MIN(row + NZ_ROW_GROUP, worker->vectors[NZ_A].count - 1));
    for (int i = 0; i < columns->count; i += 8)
        nz_prefetch((uintptr_t)(prefetched_row + columns->at[i]));
    if (c->bias.data) {
        int64_t first = worker->origin.in[NZ_OUT_BIAS] + worker->bias_at[NZ_A].at[row];
        for (int i = 0; i < columns->count; i++)
            worker->bias[i] = nz_get_bias(c->bias, first + worker->bias_at[NZ_B].at[i]);
    }
    double *out = get_output_row(worker, row);
    double *results = columns->runs == 1 ? out + columns->at[0] : worker->results;
    if (worker->sum_loops->finish(sums, worker->factors[NZ_A][row], worker->factors[NZ_B],
                                  worker->bias, columns->count, results))
        mark_unresolved_outputs(worker, row, results);
    for (int i = 0; columns->runs > 1 && i < columns->count; i++)
        out[columns->at[i]] = results[i];
}

/* Iterates by column, because a column's terms are often strided and costly to gather. */
void nz_recompute_unresolved_outputs(nz_worker *worker) {
    const nz_contraction *c = worker->c;
    for (int column = 0; worker->any_unresolved && column < worker->vectors[NZ_B].count; column++)
        for (int word = 0; 64 * word < worker->vectors[NZ_A].count; word++)
            for (uint64_t rows = worker->unresolved[column][word]; rows && !nz_is_interrupted();
                 rows &= rows - 1) {
                int row = 64 * word + __builtin_ctzll(rows);
                nz_position at = worker->origin;
                nz_loops_locate(&c->vectors[NZ_A], worker->vectors[NZ_A].start + row, &at);
                nz_loops_locate(&c->vectors[NZ_B], worker->vectors[NZ_B].start + column, &at);
                c->out[at.in[NZ_OUT]] = nz_recompute_exact(worker, &at);
            }
    worker->any_unresolved = false;
}
