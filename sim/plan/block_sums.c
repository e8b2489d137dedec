#include "plan/block_sums.h"

#include "plan/block_scales.h"

#include <limits.h>

/* The error bound grows with the square of the run count. With more runs than this, it would leave
 * too many outputs to recompute. */
constexpr int MAX_RUN_COUNT = 1 << 12;
constexpr int MIN_RUN_LENGTH = 4;
constexpr int SPARE_SLICES = 2; /* for the few runs that are wider than the estimate */
/* Recomputing takes some 50 times as long as sgemm, and may add a tenth to the fallback's time. */
constexpr double RECOMPUTED_VECTOR_COST = 512;

/* Whether every run of `run_length` terms is expected to lie within one of the side's blocks. */
static bool has_one_scale_per_run(const nz_contraction *c, int side, int run_length) {
    if (!c->block_scales[side] || c->terms.count == 0)
        return true;
    const nz_block_layout *layout = &c->block_scales[side]->layout;
    const nz_loop *inner = &c->terms.at[c->terms.count - 1];
    int64_t stride = inner->stride[side];
    if (stride == 0)
        return true;
    const nz_dimension *dimension = &layout->dimensions[layout->rank - 1];
    for (; stride >= dimension->extent; dimension--)
        stride /= dimension->extent;
    const bool is_whole_loop = dimension->block >= stride * inner->size;
    return (is_whole_loop || dimension->block % (stride * run_length) == 0) &&
           (c->terms.count == 1 || inner->size % run_length == 0);
}

/* The geometric means of the vectors' largest magnitudes and norms, in units of their LSBs; or
 * infinities if they are not measured. */
static nz_bit_range compute_typical_range(const nz_bit_range *ranges, int64_t count) {
    if (!ranges)
        return (nz_bit_range){.max_abs = INFINITY, INFINITY};
    double max_bits = 0, norm_bits = 0;
    for (int64_t i = 0; i < count; i++) {
        max_bits += log2(fmin(ranges[i].max_abs + 1, 0x1p99));
        norm_bits += log2(fmin(ranges[i].norm + 1, 0x1p99));
    }
    return (nz_bit_range){.max_abs = exp2(max_bits / (double)count),
                          exp2(norm_bits / (double)count)};
}

/* A run's largest level, and the norm limit at which it is one slice, in units of its LSB. */
typedef struct {
    double max_abs, norm;
} run_range;

/* Among n floating-point values the smallest is about n times smaller than a typical one, so a run
 * spans fewer bits than its whole operand. Most runs have less than twice the mean norm. */
static run_range estimate_run_range(const nz_contraction *c, int side, nz_bit_range typical_vector,
                                    int run_length) {
    const double root = sqrt(run_length);
    const double max_span =
        c->values[side].is_f64 ? 0x1p67 : 0x1p38; /* the precision and 14 bits */
    if (c->block_scales[side]) {
        const double max_level = fmin(c->block_scales[side]->max_level, max_span);
        return (run_range){max_level, (max_level + 1) * root};
    }
    const double operand_span = c->bit_ranges[side].max_abs / c->bit_ranges[side].lsb;
    const double run_span = fmax(operand_span * run_length / (double)c->values[side].count, 0x1p24);
    const double max_abs =
        fmin(fmin(run_span, max_span), fmin(operand_span, typical_vector.max_abs));
    const double rms = typical_vector.norm / sqrt((double)nz_loops_size(&c->terms));
    return (run_range){max_abs, (fmin(max_abs, 2 * rms) + 1) * root};
}

/* A slice's integers are about uniform, so their RMS is a little over half their maximum. */
static int estimate_slice_count(run_range range, double max_norm, int run_length) {
    if (range.max_abs <= INT16_MAX && range.norm <= max_norm)
        return 1;
    const double slice_bits = fmin(15, log2(3 * max_norm / sqrt(run_length)));
    return (int)fmax(2, ceil(log2(2 * range.max_abs + 1) / slice_bits));
}

/* The integer products, and adding their sums to the outputs. */
static double get_slice_product_cost(int run_length) {
    return 0.5 + 10.0 / run_length;
}

/* Divides the 31 bits of a sum between the sides: in proportion, equally, or with just enough for
 * one slice on either side. Returns the number of slice products in a run. */
static int choose_norm_limits(run_range a, run_range b, nz_block_sum_plan *plan) {
    const double a_norms[] = {sqrt(INT32_MAX * a.norm / b.norm), sqrt(INT32_MAX), a.norm,
                              INT32_MAX / (b.norm + 1)};
    const double min_norm = 2 * sqrt(plan->run_length);
    int min_products = INT_MAX;
    for (int i = 0; i < NZ_COUNT(a_norms); i++) {
        const double a_norm = fmin(fmax(a_norms[i], min_norm), INT32_MAX / min_norm);
        const double b_norm = INT32_MAX / a_norm;
        const int a_slices = estimate_slice_count(a, a_norm, plan->run_length);
        const int b_slices = estimate_slice_count(b, b_norm, plan->run_length);
        if (a_slices * b_slices < min_products) {
            min_products = a_slices * b_slices;
            *plan = (nz_block_sum_plan){plan->run_length,
                                        .max_norm = {a_norm, b_norm},
                                        {a_slices + SPARE_SLICES, b_slices + SPARE_SLICES}};
        }
    }
    return min_products;
}

double nz_plan_block_sums(const nz_contraction *c, nz_bit_range *const vector_ranges[2],
                          double fallback_cost, nz_block_sum_plan *plan) {
    const int64_t terms = nz_loops_size(&c->terms);
    const nz_bit_range typical[] = {
        compute_typical_range(vector_ranges[NZ_A], nz_count_vectors(c, NZ_A)),
        compute_typical_range(vector_ranges[NZ_B], nz_count_vectors(c, NZ_B))};
    double min_cost = INFINITY;
    /* The lengths are 4, 5, 6 or 7 times a power of two. */
    for (int length = MIN_RUN_LENGTH; length <= NZ_MAX_RUN_LENGTH;
         length += 1 << (ilogb(length) - 2)) {
        const int64_t run_count = nz_ceil_div(terms, length);
        if (run_count > MAX_RUN_COUNT || !has_one_scale_per_run(c, NZ_A, length) ||
            !has_one_scale_per_run(c, NZ_B, length))
            continue;
        nz_block_sum_plan candidate = {.run_length = length};
        const int products =
            choose_norm_limits(estimate_run_range(c, NZ_A, typical[NZ_A], length),
                               estimate_run_range(c, NZ_B, typical[NZ_B], length), &candidate);
        const double padding = (double)(run_count * length) / (double)terms;
        const double product_cost = padding * get_slice_product_cost(length);
        if (products * product_cost < min_cost) {
            min_cost = products * product_cost;
            *plan = candidate;
            plan->max_slice_products = fallback_cost / product_cost;
            plan->max_recomputed_fraction = fallback_cost / RECOMPUTED_VECTOR_COST;
        }
    }
    return min_cost;
}
