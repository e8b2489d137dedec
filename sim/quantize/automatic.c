#include "quantize/automatic.h"

#include "backend/memory.h"
#include "base/memory.h"
#include "quantize/lloyd_max.h"

#include <math.h>

/* The search stops after this many halvings of the scale without a lower error. */
static constexpr int MAX_HALVINGS_WITHOUT_GAIN = 64;

typedef struct {
    const nz_format *format; /* with its default shift */
    const nz_tensor *x;
    const nz_placement *placement;
    int shifts_per_binade; /* shifts per halving of the scale */
    double prescale;       /* a power of two that keeps squared errors within binary64 */
    double max_abs; /* the data's largest magnitude, over the signs that the format represents */
    int best_shift;
    double min_error;
} shift_search;

typedef struct {
    bool exists;              /* the family has a format with this shift */
    double smallest, largest; /* its magnitudes, under any scale */
    double error, clipping;   /* the squared error, and the part due to clipping */
} candidate;

nz_status nz_find_tensor_maximum(const nz_quantize_plan *plan, const nz_tensor *x, nz_side side,
                                 double *maximum, nz_error *error) {
    nz_scale_level level;
    nz_plan_maximum(x, side, &level);
    *maximum = 0;
    nz_quantize_request request = {plan, &level, .x = *x, .outer_scale = 1,
                                   .block_results = {maximum}};
    return nz_get_backend()->reduce_blocks(&request, error);
}

/* Lowers `min_amax` to the smallest amax of a block that is not all zeros. */
static nz_status find_min_block_amax(const nz_quantize_plan *plan, const nz_tensor *x,
                                     double *min_amax, nz_error *error) {
    nz_scale_level level;
    nz_plan_maximum(x, NZ_MAGNITUDES, &level);
    level.layout = plan->levels->layout;
    NZ_SCOPED(nz_buffer_cleanup)
    double *maxima = nz_buffer_new(level.layout.block_count, sizeof *maxima);
    if (!maxima)
        return nz_out_of_memory(error);
    nz_quantize_request request = {plan, &level, .x = *x, .outer_scale = 1,
                                   .block_results = {maxima}};
    NZ_TRY(nz_get_backend()->reduce_blocks(&request, error));
    for (int64_t i = 0; i < level.layout.block_count; i++)
        *min_amax = maxima[i] > 0 ? fmin(*min_amax, maxima[i]) : *min_amax;
    return NZ_OK;
}

/* Sums the blocks' squared errors in block order. A format without blocks counts as one block. */
static nz_status measure_errors(const shift_search *s, const nz_format *format, candidate *c,
                                nz_error *error) {
    nz_quantize_plan plan;
    NZ_TRY(nz_plan_quantization(format, s->x, s->placement, &plan, error));
    if (!plan.levels->has_scales)
        nz_plan_single_block(s->x, &plan.levels->layout);
    const int64_t block_count = plan.levels->layout.block_count;
    NZ_SCOPED(nz_buffer_cleanup) double *sums = nz_buffer_new(2 * block_count, sizeof *sums);
    if (!sums)
        return nz_out_of_memory(error);
    nz_quantize_request request = {&plan,
                                   plan.levels,
                                   NZ_SUM_ERRORS,
                                   *s->x,
                                   .outer_scale = 1,
                                   .block_results = {sums, sums + block_count},
                                   .prescale = s->prescale};
    NZ_TRY(nz_get_backend()->reduce_blocks(&request, error));
    for (int64_t i = 0; i < block_count; i++) {
        c->error += sums[i];
        c->clipping += sums[block_count + i];
    }
    return NZ_OK;
}

/* The errors stay 0 unless `measures` is true. */
static nz_status try_shift(const shift_search *s, int shift, bool measures, candidate *c,
                           nz_error *error) {
    NZ_SCOPED(nz_format_cleanup) nz_format *format = nullptr;
    *c = (candidate){};
    if (nz_format_resolve_auto(s->format, (nz_argument){.number = shift}, &format, nullptr) ==
        NZ_FAILED)
        return nz_out_of_memory(error);
    if (!format)
        return NZ_OK;
    const nz_sharing *sharing = &format->traits.sharing;
    *c = (candidate){
        true, .smallest = format->traits.smallest * (sharing->source ? sharing->smallest_scale : 1),
        .largest = format->traits.largest * (sharing->source ? sharing->largest_scale : 1)};
    return measures ? measure_errors(s, format, c, error) : NZ_OK;
}

/* Moves `best_shift` from the default to the largest shift that clips no value, or else to the
 * smallest shift that exists. */
static nz_status find_tightest_shift(shift_search *s, nz_error *error) {
    candidate c;
    NZ_TRY(try_shift(s, s->best_shift, false, &c, error));
    int shift = s->best_shift + (ilogb(c.largest) - ilogb(s->max_abs) + 1) * s->shifts_per_binade;
    for (;; shift += shift < s->best_shift ? 1 : -1) {
        NZ_TRY(try_shift(s, shift, false, &c, error));
        if (c.exists || shift == s->best_shift)
            break;
    }
    while (c.exists && c.largest < s->max_abs)
        NZ_TRY(try_shift(s, --shift, false, &c, error));
    s->best_shift = c.exists ? shift : shift + 1;
    return NZ_OK;
}

/* Clipping error grows with the shift, so the search ends once it alone exceeds `min_error`. */
static nz_status try_finer_shifts(shift_search *s, int start, nz_error *error) {
    for (int shift = start, last_improved = start;
         shift - last_improved < MAX_HALVINGS_WITHOUT_GAIN * s->shifts_per_binade; shift++) {
        candidate c;
        NZ_TRY(try_shift(s, shift, true, &c, error));
        if (!c.exists)
            break;
        last_improved = c.error < s->min_error ? shift : last_improved;
        if (shift == start || (c.error <= s->min_error && isfinite(c.error))) {
            s->best_shift = shift;
            s->min_error = c.error;
        } else if (c.clipping > s->min_error) {
            break;
        }
    }
    return NZ_OK;
}

/* A coarser element format's values are a subset of the finer one's, so it can have a lower error
 * only if the rounding mode may skip a nearer value. A coarser shared exponent changes only the
 * blocks whose scale it raises, which then may no longer clip. Neither improves once the smallest
 * value is above `max_abs`. */
static nz_status try_coarser_shifts(shift_search *s, const nz_quantize_plan *plan, int start,
                                    nz_error *error) {
    const nz_traits *traits = &s->format->traits;
    const bool is_directed = traits->rounding >= NZ_TOWARD_ZERO && traits->rounding <= NZ_DOWN;
    bool may_improve = traits->rounding == NZ_ODD || (is_directed && !traits->has_zero) ||
                       traits->sharing.source != NZ_UNSHARED;
    double min_amax = traits->sharing.source == NZ_FROM_AMAX ? s->max_abs : 0;
    if (min_amax > 0)
        NZ_TRY(find_min_block_amax(plan, s->x, &min_amax, error));
    for (int shift = start - 1; may_improve; shift--) {
        candidate c;
        NZ_TRY(try_shift(s, shift, false, &c, error));
        if (c.exists && c.smallest / traits->smallest * traits->largest < min_amax / 2)
            continue; /* the lowest scale is still below every block's */
        NZ_TRY(try_shift(s, shift, true, &c, error));
        if (c.exists && c.error < s->min_error) {
            s->best_shift = shift;
            s->min_error = c.error;
        }
        may_improve = c.exists && c.smallest < s->max_abs;
    }
    return NZ_OK;
}

nz_status nz_fit_auto_argument(const nz_quantize_plan *plan, const nz_tensor *x,
                               const nz_placement *placement, nz_format **resolved,
                               nz_error *error) {
    const nz_format *format = plan->format;
    NZ_SCOPED(nz_tensor_free) nz_tensor values = nz_tensor_borrow(x);
    NZ_TRY(nz_prefetch_tensor(&values, error));
    if (format->family->parameters[format->automatic].kind != NZ_SHIFT)
        return nz_fit_lloyd_max_codebook(format, &values, resolved, error);
    shift_search s = {format,
                      &values,
                      placement,
                      NZ_MAX(format->traits.shift_steps, 1),
                      .best_shift = (int)format->arguments[format->automatic].number,
                      .min_error = INFINITY};
    double amax;
    NZ_TRY(nz_find_tensor_maximum(plan, &values, NZ_MAGNITUDES, &amax, error));
    s.max_abs = amax;
    if (format->traits.lowest >= 0)
        NZ_TRY(nz_find_tensor_maximum(plan, &values, NZ_ABOVE_ZERO, &s.max_abs, error));
    if (s.max_abs > 0) {
        s.prescale = ldexp(1, -NZ_MAX(ilogb(amax), -1022));
        NZ_TRY(find_tightest_shift(&s, error));
        const int start = s.best_shift;
        NZ_TRY(try_finer_shifts(&s, start, error));
        NZ_TRY(try_coarser_shifts(&s, plan, start, error));
    }
    return nz_format_resolve_auto(format, (nz_argument){.number = s.best_shift}, resolved, error);
}
