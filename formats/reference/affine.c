/* The value set is the integers that x * (1 / step) is rounded to. */
#include "reference.h"

enum { STEP, ZERO_POINT, QUANT_MIN, QUANT_MAX, ZERO_POINT_TYPE };
enum { INTEGER, FLOATING, LEARNABLE };

static bool adds_zero_point_first(const nz_ref_format *f) {
    return f->integer_arguments[ZERO_POINT_TYPE] == FLOATING;
}

static void define_format(nz_ref_format *f) {
    f->lowest = f->integer_arguments[QUANT_MIN];
    f->largest = f->integer_arguments[QUANT_MAX];
    int64_t code_range = f->integer_arguments[QUANT_MAX] - f->integer_arguments[QUANT_MIN];
    f->first = adds_zero_point_first(f) ? f->integer_arguments[QUANT_MIN] : -code_range;
    f->last = adds_zero_point_first(f) ? f->integer_arguments[QUANT_MAX] : code_range;
    f->width = nz_ref_ceil_log2((double)code_range + 1);
    f->uses_binary32 = f->has_given_scales = true;
    f->scale_bits = 32;
    f->zero_point_bits = adds_zero_point_first(f) ? 32 : f->width;
}

static double decode(const nz_ref_format *f, uint32_t code) {
    int64_t codes = nz_ref_power_of_two(f->width), quant_min = f->integer_arguments[QUANT_MIN];
    int64_t q = quant_min + ((code - quant_min) % codes + codes) % codes;
    return q > f->integer_arguments[QUANT_MAX] ? NAN : (double)q;
}

static double clamp_to_code_range(const nz_ref_format *f, double q) {
    return fmin(fmax(q, f->lowest), f->largest);
}

static double get_channel_value(const nz_argument *list, int64_t channel) {
    return nz_ref_to_binary32(list->list[list->count > 1 ? channel : 0]);
}

static nz_ref_block_params calibrate(const nz_ref_format *f, const nz_ref_block *block) {
    double zero_point = get_channel_value(f->arguments[ZERO_POINT], block->index);
    if (f->integer_arguments[ZERO_POINT_TYPE] == LEARNABLE)
        zero_point = clamp_to_code_range(f, rint(zero_point));
    return (nz_ref_block_params){.scale = get_channel_value(f->arguments[STEP], block->index),
                                 .zero_point = zero_point};
}

static double normalize_input(const nz_ref_format *f, double x, nz_ref_block_params params) {
    double reciprocal = nz_ref_apply_operation(mpfr_div, 1, params.scale, true);
    double scaled = nz_ref_apply_operation(mpfr_mul, nz_ref_to_binary32(x), reciprocal, true);
    return adds_zero_point_first(f)
               ? nz_ref_apply_operation(mpfr_add, scaled, params.zero_point, true)
               : scaled;
}

static double compute_element(const nz_ref_format *f, double rounded, nz_ref_block_params params) {
    return adds_zero_point_first(f) ? rounded : clamp_to_code_range(f, rounded + params.zero_point);
}

const nz_ref_family nz_ref_family_affine = {
    .parameters = {"step", "zero_point", "quant_min", "quant_max", "zero_point_type"},
    .define = define_format,
    .get_value = nz_ref_get_fixed_point_value,
    .decode = decode,
    .calibrate = calibrate,
    .normalize_input = normalize_input,
    .compute_element = compute_element,
    .cases = NZ_REF_CASES(
        "step=0.25/0.1,zero_point=1,quant_min=0,"
        "quant_max=1/3/7/15/31/63/127/255/511/1023/2047/4095/8191/16383/32767/65535",
        "step=1/0.037/1.2e-38/3e38,zero_point=-3/0/4,quant_min=-128/-8/-5,quant_max=7/127",
        "step=0.5/0.3,zero_point=2.5/-0.3/40.2,zero_point_type=float/learnable,quant_min=-8/2,"
        "quant_max=7",
        "step=[0.5,0.1,3],zero_point=[0,7,2],quant_min=0,quant_max=15/255,axis=0/1/-1",
        "step=[0.5,0.1,3,1e-20],zero_point=[0.5,-1.3,2,0],quant_min=-8,quant_max=7",
        "step=0.125,zero_point=[1,2],quant_min=0,quant_max=3"),
    .wide_cases = NZ_REF_CASES("step=0.3,zero_point=-8388608/0/8388607,quant_min=-8388608,"
                               "quant_max=8388607/8388608"),
};
