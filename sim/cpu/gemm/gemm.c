/* The algorithms that call the BLAS: one GEMM, or three on the slices of an Ozaki splitting. */
#include "cpu/gemm/worker.h"

#include "cpu/gemm/blas.h"

#include <string.h>

static void gather_side(nz_worker *worker, int side) {
    const bool is_f64 = worker->algorithm->value_size == sizeof(double);
    worker->matrices[side] =
        nz_get_current_matrix(worker, side, is_f64, nz_get_panel_buffer(worker, side));
}

static void multiply_binary32(nz_worker *worker, bool is_first, bool is_last) {
    float *sums = (float *)nz_get_tile_buffer(worker, 0);
    nz_multiply_matrices(false, worker->matrices[NZ_A], worker->matrices[NZ_B], !is_first, sums);
    for (int row = 0; is_last && row < worker->vectors[NZ_A].count; row++)
        nz_finish_tile_row(worker, row,
                           &(nz_sums){.f32 = sums + (int64_t)row * worker->vectors[NZ_B].count});
}

static double find_max_column_norm(const nz_worker *worker) {
    double max_norm = 0;
    for (int i = 0; i < worker->vectors[NZ_B].count; i++) {
        double norm = worker->bit_ranges[NZ_B][i].norm;
        max_norm = isnan(norm) ? (double)INFINITY : NZ_MAX(max_norm, norm);
    }
    return max_norm;
}

static void multiply_binary64(nz_worker *worker, bool is_first, bool is_last) {
    double *sums = nz_get_tile_buffer(worker, 0), max_norm = find_max_column_norm(worker);
    const int columns = worker->vectors[NZ_B].count;
    nz_multiply_matrices(true, worker->matrices[NZ_A], worker->matrices[NZ_B], !is_first, sums);
    for (int row = 0; is_last && row < worker->vectors[NZ_A].count; row++, sums += columns) {
        double norm = worker->bit_ranges[NZ_A][row].norm;
        if (!(norm * max_norm <= NZ_EXACT_IN_BINARY64))
            for (int i = 0; i < columns; i++)
                if (!(norm * worker->bit_ranges[NZ_B][i].norm <= NZ_EXACT_IN_BINARY64))
                    sums[i] = NAN;
        nz_finish_tile_row(worker, row, &(nz_sums){.high = sums});
    }
}

static void slice_side(nz_worker *worker, int side) {
    gather_side(worker, side);
    worker->slices[side].leading = nz_get_panel_buffer(worker, 2 + side);
    worker->slices[side].rest = nz_get_panel_buffer(worker, 4 + side);
    worker->panel_loops->slice(&worker->matrices[side], &worker->slices[side]);
}

static nz_matrix get_slice_matrix(nz_matrix matrix, const double *slice) {
    matrix.data = slice;
    matrix.pitch = matrix.across ? matrix.vectors : matrix.terms;
    return matrix;
}

/* Tile buffers 0 to 2 hold the outputs' intervals. */
static nz_sums get_row_intervals(const nz_worker *worker, int row) {
    const int64_t offset = (int64_t)row * worker->vectors[NZ_B].count;
    return (nz_sums){nz_get_tile_buffer(worker, 0) + offset, nz_get_tile_buffer(worker, 1) + offset,
                     .bound = nz_get_tile_buffer(worker, 2) + offset};
}

/* a b = a.leading b.leading + (a.leading b.rest + a.rest b). The first product is exact. In the
 * others each term is rounded at most n + 1 times, so in any order their error is less than (n + 2)
 * 2^-53 times the sum of the terms' magnitudes. Also |a.leading| <= |a| + |a.rest| in norm. */
static void add_sliced_product(nz_worker *worker) {
    static const double zeros[NZ_MAX_OFFSETS];
    const nz_matrix a = worker->matrices[NZ_A], b = worker->matrices[NZ_B];
    const nz_slices *rows = &worker->slices[NZ_A], *columns = &worker->slices[NZ_B];
    double *exact = nz_get_tile_buffer(worker, 3), *second = nz_get_tile_buffer(worker, 4),
           *third = nz_get_tile_buffer(worker, 5);
    const nz_matrix a_leading = get_slice_matrix(a, rows->leading);
    nz_multiply_matrices(true, a_leading, get_slice_matrix(b, columns->leading), false, exact);
    if (columns->has_rest)
        nz_multiply_matrices(true, a_leading, get_slice_matrix(b, columns->rest), false, second);
    if (rows->has_rest)
        nz_multiply_matrices(true, get_slice_matrix(a, rows->rest), b, false, third);
    double error = (a.terms + 2) * 0x1p-53;
    for (int row = 0; row < a.vectors; row++) {
        int64_t at = (int64_t)row * b.vectors;
        const double *products[] = {exact + at, columns->has_rest ? second + at : zeros,
                                    rows->has_rest ? third + at : zeros};
        worker->sum_loops->add_slice_products(products, error * rows->rest_norm[row],
                                              error * (rows->norm[row] + rows->rest_norm[row]),
                                              columns, b.vectors, get_row_intervals(worker, row));
    }
}

/* Every term, and so the error, is a multiple of the product of the two vectors' LSBs. A smaller
 * error bound therefore means zero error, which resolves exact ties and zeros. */
static void tighten_bounds(const nz_worker *worker, int row, nz_sums sums) {
    nz_bit_range a = worker->bit_ranges[NZ_A][row];
    for (int i = 0; i < worker->vectors[NZ_B].count; i++) {
        const nz_bit_range *b = &worker->bit_ranges[NZ_B][i];
        double bound = 2 * sums.bound[i] < a.lsb * b->lsb ? 0 : sums.bound[i];
        sums.bound[i] = a.norm + b->norm < (double)INFINITY ? bound : (double)NAN;
    }
}

static void multiply_ozaki(nz_worker *worker, bool is_first, bool is_last) {
    double *intervals = nz_get_tile_buffer(worker, 0);
    if (is_first)
        memset(intervals, 0, (size_t)(nz_get_tile_buffer(worker, 3) - intervals) * sizeof(double));
    add_sliced_product(worker);
    for (int row = 0; is_last && row < worker->vectors[NZ_A].count; row++) {
        const nz_sums sums = get_row_intervals(worker, row);
        tighten_bounds(worker, row, sums);
        nz_finish_tile_row(worker, row, &sums);
    }
}

const nz_tiled_algorithm nz_sgemm_algorithm = {{{528, 512}, 1024}, sizeof(float),    2, 1,
                                               gather_side,        multiply_binary32};
const nz_tiled_algorithm nz_dgemm_algorithm = {{{528, 256}, 768}, sizeof(double),   2, 1,
                                               gather_side,       multiply_binary64};
const nz_tiled_algorithm nz_ozaki_algorithm = {{{264, 256}, 256}, sizeof(double), 6, 6,
                                               slice_side,        multiply_ozaki};
