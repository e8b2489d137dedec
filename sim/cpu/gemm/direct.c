/* The algorithm for thin shapes, where packing would cost more than the sums. It accumulates in
 * binary64 directly from the operands, and repeats with interval arithmetic if the inexact flag was
 * raised. */
#include "base/inexact_flag.h"
#include "base/scope.h"
#include "cpu/gemm/worker.h"

#include <string.h>

constexpr int MAX_LANES = 768;
constexpr int DOTS_PER_TASK = 64;

/* A task is a segment of one output loop, `lanes`, at one iteration of all the other loops. */
typedef struct {
    nz_loops others;
    nz_loop lanes;
    int segment;
    bool by_dots; /* vectorise along the terms, not across the outputs */
    bool has_inexact_flag;
} layout;

static nz_position advance_position(nz_position at, const nz_loop *loop, int64_t steps) {
    for (int array = 0; array < NZ_ARRAYS; array++)
        at.in[array] += steps * loop->stride[array];
    return at;
}

static nz_strided get_strided_operand(const nz_contraction *c, int side, const nz_position *at,
                                      const nz_loop *loop) {
    return (nz_strided){nz_offset_values(c->values[side], at->in[side]), loop->stride[side]};
}

static void sum_by_dots(nz_worker *worker, const layout *l, nz_position first, int count,
                        double *sums) {
    const nz_contraction *c = worker->c;
    const nz_loop *inner = &c->terms.at[c->terms.count - 1];
    for (int64_t term = 0; nz_continues_at(term, worker->term_count); term += inner->size) {
        nz_position at = first;
        nz_loops_locate(&c->terms, term, &at);
        for (int i = 0; i < count; i++, at = advance_position(at, &l->lanes, 1))
            sums[i] +=
                worker->sum_loops->dot(get_strided_operand(c, NZ_A, &at, inner),
                                       get_strided_operand(c, NZ_B, &at, inner), inner->size);
    }
}

static void sum_across(nz_worker *worker, const layout *l, nz_position first, int count,
                       double *sums) {
    for (int64_t start = 0; nz_continues_at(start, worker->term_count); start += NZ_MAX_OFFSETS) {
        nz_seek_terms(worker, start, NZ_MAX_OFFSETS);
        worker->sum_loops->add_products(get_strided_operand(worker->c, NZ_A, &first, &l->lanes),
                                        get_strided_operand(worker->c, NZ_B, &first, &l->lanes),
                                        worker->terms, count, sums);
    }
}

static void sum_intervals_across(nz_worker *worker, const layout *l, nz_position first, int count,
                                 nz_sums sums) {
    for (int i = 0; i < count; i++)
        sums.high[i] = sums.low[i] = sums.bound[i] = 0;

    for (int64_t start = 0; nz_continues_at(start, worker->term_count); start += NZ_MAX_OFFSETS) {
        nz_seek_terms(worker, start, NZ_MAX_OFFSETS);
        for (int term = 0; term < worker->terms[NZ_A].count; term++) {
            for (int side = NZ_A; side <= NZ_B; side++)
                worker->panel_loops->widen(
                    nz_offset_values(worker->c->values[side],
                                     first.in[side] + worker->terms[side].at[term]),
                    l->lanes.stride[side], count, worker->gathered[side]);
            worker->sum_loops->add_interval_products(worker->gathered[NZ_A], worker->gathered[NZ_B],
                                                     count, count, nz_has_f32_values(worker->c),
                                                     sums);
        }
    }
}

/* Returns whether any result is NaN. */
static bool finish_outputs(nz_worker *worker, const layout *l, const nz_position *first, int count,
                           nz_sums sums, double *results) {
    const nz_contraction *c = worker->c;
    const int64_t *stride = l->lanes.stride;
    double scale = 1, *factors = worker->factors[NZ_A];
    worker->panel_loops->widen((nz_values){&scale, true, 1}, 0, count, factors);
    for (int side = NZ_A, array = NZ_A_FACTOR; side <= NZ_B; side++, array++)
        if (stride[array] == 0)
            scale *= nz_get_factor(c->factors[side], first->in[array]);
        else
            for (int i = 0; i < count; i++)
                factors[i] *= nz_get_factor(c->factors[side], first->in[array] + i * stride[array]);
    for (int i = 0; c->bias.data && i < count; i++)
        worker->bias[i] = nz_get_bias(c->bias, first->in[NZ_OUT_BIAS] + i * stride[NZ_OUT_BIAS]);
    return worker->sum_loops->finish(&sums, scale, factors, worker->bias, count, results);
}

static void run_segment(nz_worker *worker, int64_t task, void *context) {
    const layout *l = context;
    int64_t segment_count = nz_ceil_div(l->lanes.size, l->segment),
            start = task % segment_count * l->segment;
    int count = (int)NZ_MIN(l->segment, l->lanes.size - start);
    nz_position first = advance_position((nz_position){}, &l->lanes, start);
    nz_loops_locate(&l->others, task / segment_count, &first);
    int64_t out_stride = l->lanes.stride[NZ_OUT];
    double *out = worker->c->out + first.in[NZ_OUT];
    double *results = out_stride == 1 ? out : worker->results, *high = (double *)worker->workspace;

    memset(high, 0, (size_t)count * sizeof *high);
    nz_clear_inexact_flag();
    (l->by_dots ? sum_by_dots : sum_across)(worker, l, first, count, high);
    bool forced_kulisch = worker->plan->algorithm == NZ_ALGORITHM_KULISCH;
    bool exact = !nz_test_inexact_flag() && l->has_inexact_flag && !forced_kulisch;
    bool recomputes_all = !exact && (l->by_dots || forced_kulisch), any_nan = false;
    if (!recomputes_all) {
        nz_sums sums = {.high = high};
        if (!exact) {
            sums = (nz_sums){high, high + MAX_LANES, .bound = high + (ptrdiff_t)2 * MAX_LANES};
            sum_intervals_across(worker, l, first, count, sums);
        }
        any_nan = finish_outputs(worker, l, &first, count, sums, results);
    }
    for (int i = 0; (recomputes_all || any_nan) && i < count; i++)
        if (recomputes_all || isnan(results[i])) {
            nz_position at = advance_position(first, &l->lanes, i);
            results[i] =
                exact ? NAN
                      : (forced_kulisch ? nz_recompute_kulisch : nz_recompute_exact)(worker, &at);
        }
    for (int i = 0; results != out && i < count; i++)
        out[i * out_stride] = results[i];
}

/* The approximate cost per product if `loop` is the innermost. */
static double estimate_cost(const nz_loop *loop) {
    bool contiguous = loop->stride[NZ_A] <= 1 && loop->stride[NZ_B] <= 1;
    return (contiguous ? 1 : 6) + 60 / (double)loop->size;
}

nz_status nz_run_direct(const nz_contraction *c, const nz_contraction_plan *plan, nz_error *error) {
    layout l = {.others = c->batch,
                .lanes = {.size = 1},
                .has_inexact_flag = nz_has_inexact_flag_support()};
    for (int side = NZ_A; side <= NZ_B; side++)
        nz_append_loops(&l.others, &c->vectors[side]);
    nz_loops_coalesce(&l.others, NZ_OUT);
    if (l.others.count > 0) {
        int best = --l.others.count;
        for (int i = best - 1; i >= 0; i--)
            if (estimate_cost(&l.others.at[i]) + 1 < estimate_cost(&l.others.at[best]))
                best = i;
        l.lanes = l.others.at[best];
        memmove(&l.others.at[best], &l.others.at[best + 1],
                (size_t)(l.others.count - best) * sizeof(nz_loop));
    }
    l.by_dots = c->terms.count > 0 &&
                estimate_cost(&c->terms.at[c->terms.count - 1]) < estimate_cost(&l.lanes);
    l.segment = l.by_dots ? DOTS_PER_TASK : MAX_LANES;
    nz_tasks tasks = {.c = c,
                      .plan = plan,
                      .workspace = sizeof(double) * 3 * MAX_LANES,
                      .tasks = nz_loops_size(&l.others) * nz_ceil_div(l.lanes.size, l.segment),
                      .run = run_segment,
                      .context = &l};
    return nz_run_tasks(&tasks, error);
}
