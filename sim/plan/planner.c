/* Every value of a row or column is a multiple of that vector's LSB, so every partial sum of an
 * output is a multiple of the product of two LSBs. By Cauchy-Schwarz none exceeds the product of
 * the two norms. Arithmetic that represents all integers up to that bound is exact in any order. */
#include "plan/planner.h"

#include "base/memory.h"
#include "plan/simulation.h"

/* Flushing the 32-bit sums of one or of three products more often is slower than dgemm. */
constexpr int MIN_INT32_TERMS = 8;
constexpr int MIN_KARATSUBA_TERMS = 32;

/* Times as multiples of sgemm's. */
constexpr double KARATSUBA_COST = 1.5;
constexpr double DGEMM_COST = 2;
constexpr double OZAKI_COST = 6;

/* The maxima over a side's rows or columns. */
typedef struct {
    double max_abs, norm;
    int digits;         /* the base-256 digits that a value needs; 4 for any more than 3 */
    bool fits_binary32; /* the LSBs, their reciprocals and their products all fit binary32 */
} range_maxima;

typedef struct {
    nz_contraction *c;
    nz_contraction_plan *plan;
    nz_bit_range_function *measure;
    int64_t rows, columns, terms;
    bool has_ozaki; /* it applies to every input, so others are chosen only if they are cheaper */
    range_maxima maxima[2]; /* of the plan's bit ranges */
} planner;

/* Converts a bit range to units of its LSB. Within 2^-300 and 2^300, no product of two values and
 * two binary32 factors overflows or underflows binary64. */
static nz_bit_range convert_to_lsb_units(nz_bit_range range, int64_t terms) {
    if (range.max_abs == 0 && range.norm == 0)
        return (nz_bit_range){.lsb = 1};
    if (!(range.lsb >= 0x1p-300 && range.max_abs <= 0x1p300 && isfinite(range.norm)))
        return (nz_bit_range){1, INFINITY, .norm = isnan(range.norm) ? NAN : INFINITY};
    double rounded_up = range.norm * (1 + (double)(terms + 4) * 0x1p-52);
    return (nz_bit_range){range.lsb, range.max_abs / range.lsb, rounded_up / range.lsb,
                          .max_positive = range.max_positive / range.lsb};
}

/* Digits range from -128 to 127. */
static int count_digits(const nz_bit_range *range) {
    const double max_abs = range->max_abs;
    const bool is_max_negative = range->max_positive > 0 && range->max_positive < max_abs;
    return max_abs <= 127 + is_max_negative ? 1 : max_abs <= 0x7f7f ? 2 : 3 + (max_abs > 0x7f7f7f);
}

static range_maxima find_maxima(const nz_bit_range *ranges, int64_t count) {
    range_maxima maxima = {.fits_binary32 = true};
    for (int64_t i = 0; i < count; i++) {
        maxima.max_abs = NZ_MAX(maxima.max_abs, ranges[i].max_abs);
        maxima.norm = isnan(ranges[i].norm) ? INFINITY : NZ_MAX(maxima.norm, ranges[i].norm);
        maxima.digits = NZ_MAX(maxima.digits, count_digits(&ranges[i]));
        maxima.fits_binary32 &= ranges[i].lsb >= 0x1p-60 && ranges[i].lsb <= 0x1p40;
    }
    return maxima;
}

/* One bit range per operand is cheap to measure, and suffices for most low-precision formats. Bits
 * below the top `max_bits` are truncated. */
static nz_status use_ranges_up_to(planner *p, int max_bits, nz_error *error) {
    for (int side = NZ_A; side <= NZ_B; side++) {
        if (p->c->bit_ranges[side].lsb == 0)
            NZ_TRY(p->measure(p->c, side, false, &p->c->bit_ranges[side], error));
        nz_bit_range range = p->c->bit_ranges[side];
        range.norm = isfinite(range.norm) ? range.max_abs * sqrt((double)p->terms) : INFINITY;
        if (range.max_abs > 0 && isfinite(range.max_abs))
            range.lsb = fmax(range.lsb, ldexp(1, ilogb(range.max_abs) + 1 - max_bits));
        p->plan->operand_ranges[side] = convert_to_lsb_units(range, p->terms);
        p->maxima[side] = find_maxima(&p->plan->operand_ranges[side], 1);
    }
    return NZ_OK;
}

static nz_status use_operand_ranges(planner *p, nz_error *error) {
    return use_ranges_up_to(p, 2 * DBL_MAX_EXP + DBL_MANT_DIG, error);
}

/* With 20 bits, Karatsuba's products fit a 32-bit sum of 896 terms. */
static nz_status use_truncated_ranges(planner *p, nz_error *error) {
    return use_ranges_up_to(p, p->terms > 896 ? 19 : 20, error);
}

/* Block sums need no bit range of a side that has block scales. */
static nz_status use_unscaled_ranges(planner *p, nz_error *error) {
    for (int side = NZ_A; side <= NZ_B; side++)
        if (!p->c->block_scales[side] && p->c->bit_ranges[side].lsb == 0)
            NZ_TRY(p->measure(p->c, side, false, &p->c->bit_ranges[side], error));
    return NZ_OK;
}

static nz_status use_vector_ranges(planner *p, nz_error *error) {
    for (int side = NZ_A; side <= NZ_B && !p->plan->vector_ranges[side]; side++) {
        const int64_t count = nz_count_vectors(p->c, side);
        nz_bit_range *ranges = p->plan->vector_ranges[side] = nz_buffer_new(count, sizeof *ranges);
        if (!ranges)
            return nz_out_of_memory(error);
        NZ_TRY(p->measure(p->c, side, true, ranges, error));
        for (int64_t i = 0; i < count; i++)
            ranges[i] = convert_to_lsb_units(ranges[i], p->terms);
        p->maxima[side] = find_maxima(ranges, count);
    }
    return NZ_OK;
}

static nz_status use_simulation_ranges(planner *p, nz_error *error) {
    return nz_plan_simulation(p->c, p->measure, error);
}

static bool is_exact_in_binary64(planner *p) {
    return p->maxima[NZ_A].norm * p->maxima[NZ_B].norm <= NZ_EXACT_IN_BINARY64;
}

static bool can_pack_as_integers(planner *p) {
    return is_exact_in_binary64(p) && p->maxima[NZ_A].fits_binary32 &&
           p->maxima[NZ_B].fits_binary32;
}

static int64_t count_int32_terms(double max_product) {
    return (int64_t)(INT32_MAX / fmax(max_product, 1)) / 2 * 2;
}

static nz_int16_pass make_pass(nz_integer_part part, double weight, double a_max, double b_max) {
    return (nz_int16_pass){part, weight, count_int32_terms(a_max * b_max), {a_max, b_max}};
}

static bool plan_int16(planner *p) {
    const range_maxima a = p->maxima[NZ_A], b = p->maxima[NZ_B];
    if (!can_pack_as_integers(p) || fmax(a.max_abs, b.max_abs) > INT16_MAX)
        return false;
    nz_int16_pass *pass = p->plan->passes;
    p->plan->pass_count = 1;
    p->plan->digits[NZ_A] = a.digits;
    p->plan->digits[NZ_B] = b.digits;
    *pass = make_pass((nz_integer_part){.x_factor = 1}, 1, a.max_abs, b.max_abs);
    if (a.norm * b.norm <= INT32_MAX)
        pass->int32_terms = count_int32_terms(1);
    return pass->int32_terms >= MIN_INT32_TERMS;
}

/* Karatsuba: with x = h r + l, x x' = h h' (r^2 - r) + (h + l)(h' + l') r + l l' (1 - r). The sum
 * of the three products' magnitudes must stay below 2^53. */
static bool plan_karatsuba(planner *p) {
    const range_maxima a = p->maxima[NZ_A], b = p->maxima[NZ_B];
    const double max_abs = fmax(fmax(a.max_abs, b.max_abs), 1), terms = (double)p->terms;
    if (!can_pack_as_integers(p) || max_abs > 0x1p27)
        return false;
    const int32_t shift = ilogb(max_abs) / 2 + 1, radix = 1 << shift;
    double r = radix, low = r / 2, a_high = a.max_abs / r + 0.5, b_high = b.max_abs / r + 0.5;
    double middle = (a_high + low) * (b_high + low), low_norm = low * sqrt(terms);
    double max_total = (a.norm + low_norm) * (b.norm + low_norm) + terms * r * (middle + low * low);
    nz_int16_pass *passes = p->plan->passes;
    p->plan->pass_count = 3;
    passes[0] = make_pass((nz_integer_part){shift, 0, 1}, r * r - r, a_high, b_high);
    passes[1] = make_pass((nz_integer_part){shift, 1, 1 - radix}, r, a_high + low, b_high + low);
    passes[2] = make_pass((nz_integer_part){shift, 1, -radix}, 1 - r, low, low);
    return passes[1].int32_terms >= MIN_KARATSUBA_TERMS && max_total < NZ_EXACT_IN_BINARY64;
}

static bool plan_int8(planner *p) {
    const int a = p->plan->digits[NZ_A] = p->maxima[NZ_A].digits;
    const int b = p->plan->digits[NZ_B] = p->maxima[NZ_B].digits;
    return is_exact_in_binary64(p) && a <= 3 && b <= 3 && p->terms <= count_int32_terms(128 * 128);
}

/* The transforms add up to nine taps or four inputs, in 16 bits. */
static bool plan_winograd(planner *p) {
    bool fits = plan_int16(p) || plan_karatsuba(p);
    for (int pass = 0; pass < p->plan->pass_count; pass++) {
        const double *max_abs = p->plan->passes[pass].max_abs;
        fits &= fmax(4 * max_abs[p->c->input_side], 9 * max_abs[!p->c->input_side]) <= INT16_MAX;
    }
    return fits;
}

/* Returns whether truncation changes either side. */
static bool limit_residuals(planner *p) {
    constexpr int terms_per_residual = 1024; /* one costs about as much as is saved on these */
    int64_t *limits = p->plan->max_residuals;
    for (int side = NZ_A; side <= NZ_B; side++) {
        const int64_t count = nz_count_vectors(p->c, side) * p->terms;
        const bool is_truncated = p->plan->operand_ranges[side].lsb > p->c->bit_ranges[side].lsb;
        limits[side] = !is_truncated ? 0 : p->has_ozaki ? count / terms_per_residual : count;
    }
    return limits[NZ_A] > 0 || limits[NZ_B] > 0;
}

static bool plan_residual_gemm(planner *p) {
    return (plan_int16(p) || plan_karatsuba(p)) && limit_residuals(p);
}

static bool plan_residual_winograd(planner *p) {
    return plan_winograd(p) && limit_residuals(p);
}

/* Estimates the fraction of outputs whose dgemm sum is not proven exact. */
static double estimate_unproven_fraction(const planner *p) {
    constexpr int norm_classes = 108; /* half bits, up to a norm that is inexact with any other */
    double fractions[2][norm_classes] = {}, fraction = 0;
    for (int side = NZ_A; side <= NZ_B; side++)
        for (int64_t i = 0, count = nz_count_vectors(p->c, side); i < count; i++) {
            double norm = p->plan->vector_ranges[side][i].norm;
            if (isfinite(norm)) /* Ozaki splitting would not help the others */
                fractions[side][norm < 1 ? 0 : ilogb(fmin(norm * norm, 0x1p107))] +=
                    1 / (double)count;
        }
    for (int a = 0; a < norm_classes; a++)
        for (int b = NZ_MAX(0, 105 - a); b < norm_classes; b++)
            fraction += fractions[NZ_A][a] * fractions[NZ_B][b];
    return fraction;
}

/* Recomputing more than 1 output in 64 is slower than Ozaki splitting. */
static bool has_few_unproven_outputs(planner *p) {
    return !p->has_ozaki || is_exact_in_binary64(p) || estimate_unproven_fraction(p) <= 1.0 / 64;
}

static bool plan_block_sums_below(planner *p, double max_cost, double fallback_cost) {
    const double cost =
        nz_plan_block_sums(p->c, p->plan->vector_ranges,
                           p->has_ozaki ? fallback_cost : (double)INFINITY, &p->plan->block_sums);
    p->plan->pass_count = 0;
    return p->has_ozaki ? cost < max_cost : isfinite(cost);
}

/* Rounding an output's interval takes as long as 128 terms of sgemm. Karatsuba's algorithm and
 * dgemm have no such step. */
static double get_interval_cost(const planner *p) {
    return 128 / (double)p->terms;
}

/* Values with wide block scales need at least dgemm, and usually Ozaki splitting. */
static bool plan_scaled_block_sums(planner *p) {
    return plan_block_sums_below(p, DGEMM_COST - get_interval_cost(p), OZAKI_COST);
}

/* It must gain enough over the next algorithm that applies to pay for slicing the operands. */
static bool plan_block_sums(planner *p) {
    const double next_cost = plan_karatsuba(p)             ? KARATSUBA_COST
                             : has_few_unproven_outputs(p) ? DGEMM_COST
                                                           : OZAKI_COST;
    const double extra_cost = next_cost == OZAKI_COST ? 0 : get_interval_cost(p);
    return plan_block_sums_below(p, 0.8 * next_cost - extra_cost, next_cost);
}

static bool is_thin(const planner *p) {
    return p->has_ozaki &&
           (NZ_MIN(p->rows, p->columns) < 4 || p->rows * p->columns < 64 || p->terms < 3);
}

/* A range per vector may allow a cheaper algorithm, but a convolution's are costly to measure. */
static bool has_overlap(const planner *p) {
    return nz_has_overlapping_vectors(p->c, NZ_A) || nz_has_overlapping_vectors(p->c, NZ_B);
}

static bool suits_residuals(const planner *p) {
    return nz_has_f32_values(p->c) &&
           (!p->has_ozaki || (NZ_MIN(p->rows, p->columns) >= 32 && p->terms >= 128));
}

static bool has_block_scales(const planner *p) {
    return p->c->block_scales[NZ_A] || p->c->block_scales[NZ_B];
}

/* Both operands are sliced completely, which would multiply the memory of overlapping windows. */
static bool suits_block_sums(const planner *p) {
    const int min_vectors = has_block_scales(p) ? 16 : 64;
    return !p->has_ozaki ||
           (NZ_MIN(p->rows, p->columns) >= min_vectors && p->terms >= 32 && !has_overlap(p));
}

static bool suits_scaled_block_sums(const planner *p) {
    return has_block_scales(p) && suits_block_sums(p);
}

static bool suits_winograd(const planner *p) {
    /* With fewer channels or features the transforms cost more than they save. With more channels,
     * each thread would need many megabytes. */
    constexpr int min_channels = 16;
    constexpr int min_features = 16;
    constexpr int max_channels = 1024;
    /* Costs per channel and feature, in products: of one output by GEMM, less the cost of its
     * inverse transform; of a group of 16 tiles; and of transforming the nine taps. */
    constexpr int output_cost = 7;
    constexpr int tile_group_cost = 16 * 16;
    constexpr int kernel_cost = 384;
    const nz_conv_shape *s = p->c->convolution ? p->c->convolution->shape : nullptr;
    if (!s || s->spatial != 2 || s->feature_groups * s->batch_groups > 1 ||
        !nz_has_f32_values(p->c))
        return false;
    for (const nz_conv_span *span = s->spans; span < s->spans + 2; span++)
        if (span->kernel != 3 || span->stride * span->input_dilation > 1 ||
            span->kernel_dilation > 1 || span->input == 0 || span->pad_low < 0 ||
            span->pad_low + span->input > span->output + 2)
            return false;
    const int64_t *shape = p->c->result->shape, channels = p->terms / 9;
    const int64_t height = s->spans[0].output, width = s->spans[1].output;
    const int64_t tiles = nz_ceil_div(height, 2) * (nz_ceil_div(width, 2) + 1) - 1;
    const int64_t saving = output_cost * height * width - nz_ceil_div(tiles, 16) * tile_group_cost;
    return shape[s->output.feature] >= min_features && channels >= min_channels &&
           channels <= max_channels && shape[s->output.batch] * saving >= kernel_cost;
}

static bool suits_residual_winograd(const planner *p) {
    return suits_residuals(p) && suits_winograd(p);
}

/* By increasing cost. A function that is nullptr succeeds. */
static const struct {
    nz_algorithm algorithm;
    bool (*suits_shape)(const planner *);
    nz_status (*use_ranges)(planner *, nz_error *);
    bool (*plan_sums)(planner *); /* returns whether the algorithm suits those bit ranges */
} candidates[] = {
    {NZ_ALGORITHM_SIMULATED, nullptr, use_simulation_ranges, nullptr},
    {NZ_ALGORITHM_BLAS, nullptr, nullptr, nullptr},
    {NZ_ALGORITHM_WINOGRAD, suits_winograd, use_operand_ranges, plan_winograd},
    {NZ_ALGORITHM_DIRECT, is_thin, nullptr, nullptr},
    {NZ_ALGORITHM_BLOCK_SUMS, suits_scaled_block_sums, use_unscaled_ranges, plan_scaled_block_sums},
    {NZ_ALGORITHM_RESIDUAL_WINOGRAD, suits_residual_winograd, use_truncated_ranges,
     plan_residual_winograd},
    {NZ_ALGORITHM_RESIDUAL, suits_residuals, use_truncated_ranges, plan_residual_gemm},
    {NZ_ALGORITHM_INT8, nullptr, use_operand_ranges, plan_int8},
    {NZ_ALGORITHM_INT16, nullptr, use_operand_ranges, plan_int16},
    {NZ_ALGORITHM_KARATSUBA, has_overlap, use_operand_ranges, plan_karatsuba},
    {NZ_ALGORITHM_DGEMM, has_overlap, use_operand_ranges, is_exact_in_binary64},
    {NZ_ALGORITHM_INT8, nullptr, use_vector_ranges, plan_int8},
    {NZ_ALGORITHM_INT16, nullptr, use_vector_ranges, plan_int16},
    {NZ_ALGORITHM_BLOCK_SUMS, suits_block_sums, use_vector_ranges, plan_block_sums},
    {NZ_ALGORITHM_KARATSUBA, nullptr, use_vector_ranges, plan_karatsuba},
    {NZ_ALGORITHM_DGEMM, nullptr, use_vector_ranges, has_few_unproven_outputs},
    {NZ_ALGORITHM_OZAKI, nullptr, use_vector_ranges, nullptr},
    {NZ_ALGORITHM_KULISCH, nullptr, nullptr, nullptr},
    {NZ_ALGORITHM_DIRECT, nullptr, nullptr, nullptr}};

nz_status nz_plan_contraction(nz_contraction *c, nz_algorithm_set algorithms,
                              nz_bit_range_function *measure, nz_contraction_plan *plan,
                              nz_error *error) {
    planner p = {c,
                 plan,
                 measure,
                 nz_loops_size(&c->vectors[NZ_A]),
                 nz_loops_size(&c->vectors[NZ_B]),
                 nz_loops_size(&c->terms),
                 .has_ozaki = algorithms & NZ_ALGORITHM_BIT(OZAKI)};
    for (auto row = candidates; row < candidates + NZ_COUNT(candidates); row++) {
        if (!(algorithms >> row->algorithm & 1) || (row->suits_shape && !row->suits_shape(&p)))
            continue;
        if (row->use_ranges)
            NZ_TRY(row->use_ranges(&p, error));
        plan->pass_count = 0;
        if (!row->plan_sums || row->plan_sums(&p)) {
            plan->algorithm = row->algorithm;
            break;
        }
    }
    return NZ_OK;
}

void nz_contraction_plan_free(nz_contraction_plan *plan) {
    nz_buffer_free(plan->vector_ranges[NZ_A]);
    nz_buffer_free(plan->vector_ranges[NZ_B]);
}

const char *nz_get_algorithm_name(const nz_contraction_plan *plan) {
    static const char *const names[NZ_ALGORITHM_COUNT] = {
        [NZ_ALGORITHM_INT16] = "int16",
        [NZ_ALGORITHM_KARATSUBA] = "int16x3",
        [NZ_ALGORITHM_RESIDUAL] = "mended",
        [NZ_ALGORITHM_BLOCK_SUMS] = "int16-blocks",
        [NZ_ALGORITHM_DGEMM] = "dgemm",
        [NZ_ALGORITHM_OZAKI] = "split",
        [NZ_ALGORITHM_DIRECT] = "direct",
        [NZ_ALGORITHM_KULISCH] = "long",
        [NZ_ALGORITHM_INT8] = "int8",
        [NZ_ALGORITHM_WINOGRAD] = "int16-winograd",
        [NZ_ALGORITHM_RESIDUAL_WINOGRAD] = "mended",
        [NZ_ALGORITHM_BLAS] = "blas (inexact; last bits depend on the machine)",
        [NZ_ALGORITHM_SIMULATED] = "steps"};
    const bool has_three_passes = plan->algorithm == NZ_ALGORITHM_WINOGRAD && plan->pass_count == 3;
    return has_three_passes ? "int16x3-winograd" : names[plan->algorithm];
}
