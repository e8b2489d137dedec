/* PyTorch's fake quantization: q = rint(x * (1 / step)) + zero_point, clamped to the code range,
 * with the value (q - zero_point) * step. As in PyTorch, each operation is in binary32. */
#include <numzoo/family.h>

typedef struct {
    double lowest, highest;
    double adds_zero_point_first; /* 1 if it is added before rounding, else 0 */
    double margin;                /* 1 if a code on a bound counts as outside, else 0 */
    uint32_t mask;
    int32_t quant_min;
} format;

constexpr int MAX_CODE = 8388608; /* 2^23, so that differences of codes are exact */

enum { STEP, ZERO_POINT, QUANT_MIN, QUANT_MAX, ZERO_POINT_TYPE, EDGE };
enum { INTEGER, FLOATING, LEARNABLE };
static const nz_parameter parameters[] = {
    {"step", NZ_LIST, 0x1p-126, (double)FLT_MAX, NULL, NZ_REQUIRED,
     "PyTorch's scale: one value, or a list or file with one for each channel"},
    {"zero_point", NZ_LIST, (double)-FLT_MAX, (double)FLT_MAX, NULL, "0", "likewise"},
    {"quant_min", NZ_INTEGER, -MAX_CODE, MAX_CODE, NULL, NZ_REQUIRED, "the lowest code"},
    {"quant_max", NZ_INTEGER, -MAX_CODE, MAX_CODE, NULL, NZ_REQUIRED, "the highest code"},
    {"zero_point_type", NZ_CHOICE, 0, 0, "integer|float|learnable", NZ_DERIVED,
     "float is added before rounding; learnable is first rounded and clamped to the code range"},
    {"edge", NZ_CHOICE, 0, 0, "inside|clipped", "inside",
     "where a code on a bound counts, for the gradients of step and zero_point"},
};

static int infer_zero_point_type(const nz_argument *zero_points) {
    bool floating = zero_points->floating && zero_points->count > 1;
    for (int64_t i = 0; i < zero_points->count; i++)
        floating |= zero_points->list[i] != rint(zero_points->list[i]);
    return !floating ? INTEGER : zero_points->count > 1 ? FLOATING : LEARNABLE;
}

static const char *normalize_zero_points(nz_argument *zero_points, const format *f, int type) {
    for (int64_t i = 0; i < zero_points->count; i++) {
        double z = (double)(float)zero_points->list[i];
        double code = fmin(fmax(rint(z), f->lowest), f->highest);
        if (type == INTEGER && z != code)
            return "zero_point must be an integer from quant_min to quant_max";
        if (type == FLOATING && fabs(z) > MAX_CODE / 8.0)
            return "a floating-point zero_point must lie within +-2^20";
        zero_points->list[i] = (type == FLOATING ? z : code) + 0;
    }
    return NULL;
}

static const char *configure(nz_argument *arguments, format *f, nz_traits *traits) {
    nz_argument *steps = &arguments[STEP], *zero_points = &arguments[ZERO_POINT];
    int type =
        nz_get_argument_or_default(&arguments[ZERO_POINT_TYPE], infer_zero_point_type(zero_points));
    traits->lowest = f->lowest = arguments[QUANT_MIN].number;
    traits->largest = f->highest = arguments[QUANT_MAX].number;
    if (f->lowest >= f->highest)
        return "quant_min must be less than quant_max";
    if (type == FLOATING && fmax(-f->lowest, f->highest) > MAX_CODE / 8.0)
        return "with a floating-point zero_point, codes must lie within +-2^20";
    if (steps->count > 1 && zero_points->count > 1 && steps->count != zero_points->count)
        return "step and zero_point must have equal lengths, unless one has a single value";
    for (int64_t i = 0; i < steps->count; i++)
        steps->list[i] = (double)(float)steps->list[i];
    traits->width = ilogb(f->highest - f->lowest) + 1;
    f->mask = nz_low_bits(traits->width);
    f->quant_min = (int32_t)f->lowest;
    f->adds_zero_point_first = type == FLOATING;
    f->margin = arguments[EDGE].number;
    traits->smallest = traits->quantum = 1;
    traits->precision = type == FLOATING || traits->width > 24 ? 24 : traits->width;
    traits->has_zero = traits->even_gaps = traits->narrows_input = true;
    traits->sharing.source = NZ_FROM_LISTS;
    traits->sharing.scales = steps;
    traits->sharing.zero_points = zero_points;
    traits->sharing.scale_bits = 32;
    traits->sharing.zero_point_bits = type == FLOATING ? 32 : traits->width;
    traits->sharing.scale_precision = FLT_MANT_DIG;
    traits->sharing.smallest_scale = 0x1p-126;
    traits->sharing.largest_scale = (double)FLT_MAX;
    nz_add_field(traits, "q", traits->width);
    return normalize_zero_points(zero_points, f, type);
}

/* Returns q before it is clamped to the code range. */
NZ_FN float compute_code(const format *f, nz_real x, nz_real step, nz_real zero_point,
                         nz_rounder r) {
    float early_zero_point = (float)f->adds_zero_point_first * (float)zero_point;
    float scaled = (float)x * (1 / (float)step) + early_zero_point;
    nz_real clamped = nz_clamp(NZ_R(scaled), NZ_R(-4.0 * MAX_CODE), NZ_R(4.0 * MAX_CODE));
    return (float)nz_round_to_integer(r, clamped, 1) + ((float)zero_point - early_zero_point);
}

NZ_FN float get_code_level(const format *f, float q, nz_real zero_point) {
    return (float)nz_clamp(NZ_R(q), NZ_R(f->lowest), NZ_R(f->highest)) - (float)zero_point;
}

NZ_FN nz_real level_of(const format *f, nz_real x, nz_real step, nz_real zero_point, nz_rounder r) {
    return NZ_R(get_code_level(f, compute_code(f, x, step, zero_point, r), zero_point));
}

NZ_FN void gradients(const format *f, nz_real x, nz_real step, nz_real zero_point, float dy,
                     float *dx, double *d_step, double *d_zero_point) {
    nz_rounder nearest = nz_make_rounder(NZ_KIND_NEAREST_EVEN, NZ_NEAREST_EVEN, 0);
    float q = compute_code(f, x, step, zero_point, nearest),
          level = get_code_level(f, q, zero_point);
    float step_gradient = dy * (level * (float)step - (float)x) * (1 / (float)step);
    bool outside = (q < (float)(f->lowest + f->margin)) | (q > (float)(f->highest - f->margin));
    *dx = ((q >= (float)f->lowest) & (q <= (float)f->highest)) ? dy : 0;
    *d_step = (double)(outside ? dy * level : step_gradient);
    *d_zero_point = (double)(outside ? -dy * (float)step : 0);
}

/* A code is q modulo 2^width: two's complement or unsigned for the usual ranges. */
NZ_FN uint32_t encode(const format *f, nz_real value) {
    return (uint32_t)(int32_t)value & f->mask;
}

NZ_FN nz_real decode(const format *f, uint32_t code) {
    int32_t q = f->quant_min + (int32_t)((code - (uint32_t)f->quant_min) & f->mask);
    return NZ_R(q) > NZ_R(f->highest) ? NZ_NAN : NZ_R(q);
}

#define NZ_NAME "affine"
#define NZ_SUMMARY "PyTorch's fake quantization, with a given step and zero point"
#define NZ_SCALES_ITSELF
#define NZ_HAS_OFFSETS 1
#define NZ_HAS_GRADIENTS
#include <numzoo/module.h>
