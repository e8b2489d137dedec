/* Exact recomputation of a single output that an algorithm left unresolved: first as a
 * double-double interval, and if that is ambiguous, in the Kulisch accumulator. */
#include "base/scope.h"
#include "cpu/gemm/worker.h"
#include "numerics/kulisch.h"

constexpr int INTERVAL_LANES = 16;
constexpr int MIN_STRIDED_LENGTH = 32;

static void gather_vector(nz_worker *worker, int side, nz_values vector, int64_t start, int count) {
    const nz_loops *terms = &worker->c->terms;
    const nz_loop *inner = terms->count ? &terms->at[terms->count - 1] : nullptr;
    for (int done = 0, length; done < count; done += length) {
        double *to = worker->recompute_terms[side] + done;
        if (inner && inner->size >= MIN_STRIDED_LENGTH) {
            nz_position first = {};
            nz_loops_locate(terms, start + done, &first);
            length = (int)NZ_MIN(count - done, inner->size - (start + done) % inner->size);
            worker->panel_loops->widen(nz_offset_values(vector, first.in[side]),
                                       inner->stride[side], length, to);
        } else {
            length = NZ_MIN(count - done, NZ_MAX_OFFSETS);
            nz_offsets_seek(&worker->terms[side], start + done, length);
            worker->panel_loops->gather(vector, &worker->terms[side], true, to);
        }
    }
}

/* Gathers an output's terms from `start`, up to the buffers' capacity, and returns their count. */
static int gather_terms(nz_worker *worker, const nz_position *at, int64_t start) {
    int count = (int)NZ_MIN(worker->recompute_capacity, worker->term_count - start);
    for (int side = NZ_A; side <= NZ_B; side++) {
        if (worker->buffered_offset[side] != at->in[side])
            gather_vector(worker, side, nz_offset_values(worker->c->values[side], at->in[side]),
                          start, count);
        worker->buffered_offset[side] = count == worker->term_count ? at->in[side] : -1;
    }
    return count;
}

double nz_recompute_kulisch(nz_worker *worker, const nz_position *at) {
    const nz_contraction *c = worker->c;
    double a_factor = nz_get_factor(c->factors[NZ_A], at->in[NZ_A_FACTOR]);
    double b_factor = nz_get_factor(c->factors[NZ_B], at->in[NZ_B_FACTOR]);
    nz_kulisch_sum sum = {};
    nz_kulisch_add(&sum, nz_get_bias(c->bias, at->in[NZ_OUT_BIAS]), 1);
    for (int64_t start = 0; nz_continues_at(start, worker->term_count);
         start += worker->recompute_capacity)
        for (int i = 0, count = gather_terms(worker, at, start); i < count; i++)
            nz_kulisch_add(&sum, worker->recompute_terms[NZ_A][i] * a_factor,
                           worker->recompute_terms[NZ_B][i] * b_factor);
    return nz_kulisch_round(&sum, 1);
}

double nz_recompute_exact(nz_worker *worker, const nz_position *at) {
    const nz_contraction *c = worker->c;
    double high[INTERVAL_LANES] = {}, low[INTERVAL_LANES] = {}, bound[INTERVAL_LANES] = {};
    for (int64_t start = 0; nz_continues_at(start, worker->term_count);
         start += worker->recompute_capacity)
        worker->sum_loops->add_interval_products(
            worker->recompute_terms[NZ_A], worker->recompute_terms[NZ_B],
            gather_terms(worker, at, start), INTERVAL_LANES, nz_has_f32_values(c),
            (nz_sums){high, low, .bound = bound});
    nz_interval sum = {};
    for (int lane = 0; lane < NZ_MIN(INTERVAL_LANES, worker->term_count); lane++) {
        sum.bound += bound[lane];
        sum = nz_interval_add_low(nz_interval_add(sum, high[lane]), low[lane]);
    }
    double factor = nz_get_factor(c->factors[NZ_A], at->in[NZ_A_FACTOR]) *
                    nz_get_factor(c->factors[NZ_B], at->in[NZ_B_FACTOR]);
    double result = nz_interval_round(
        nz_interval_add(nz_interval_scale(sum, factor), nz_get_bias(c->bias, at->in[NZ_OUT_BIAS])));
    return isnan(result) ? nz_recompute_kulisch(worker, at) : result;
}
