/* The families' definitions in MPFR, which share no arithmetic with their plugins.
 *
 * A format is a value set in ascending order, indexed by the ordinals `first` to `last`. A
 * definition gives the value of each ordinal, and the oracle rounds to that set. */
#ifndef NZ_REFERENCE_REFERENCE_H
#define NZ_REFERENCE_REFERENCE_H

#include "numzoo/plugin.h"

#include <math.h>
#include <mpfr.h>

/* More than twice binary64's precision, so double rounding to binary64 is innocuous. */
constexpr int NZ_REF_PRECISION = 128;

/* Declares an MPFR number on the stack. */
#define NZ_REF_NUMBER(name) MPFR_DECL_INIT(name, NZ_REF_PRECISION)

typedef enum {
    NZ_REF_EVEN_MULTIPLE, /* the even neighbour is an even multiple of the gap */
    NZ_REF_EVEN_ORDINAL,  /* the even neighbour has an even ordinal */
    NZ_REF_LOWER          /* likewise, but a tie takes the lower */
} nz_ref_ties;

typedef struct nz_ref_family nz_ref_family;

typedef struct nz_ref_format {
    const nz_ref_family *family;                     /* the oracle sets these five */
    const nz_argument *arguments[NZ_MAX_PARAMETERS]; /* in the order of `parameters` */
    int integer_arguments[NZ_MAX_PARAMETERS]; /* the same as integers; a choice is its index */
    double lowest, largest; /* the limits of the value set, unless `define` sets them */

    int width;
    int64_t first, last; /* negative ordinals mirror the others */
    nz_ref_ties ties;
    bool signed_zero, has_nan, has_infinity;
    bool overflows;        /* ordinal `last` + 1 is defined, to detect overflow */
    bool bound_is_halfway; /* absmax maps to half of the full range, not to `largest` */
    bool uses_binary32;    /* every operation is in binary32, whatever the input type */
    bool has_given_scales; /* `calibrate` ignores the data */
    double headroom;       /* the default `calibration_factor` */
    int scale_bits, zero_point_bits;
    int block_size, block_bits; /* all that a codec's `define` sets */

    /* Sets `value` to the round-to-nearest boundary between `ordinal` and the next; on entry it is
     * the midpoint. nullptr if the boundary is always the midpoint. */
    void (*get_boundary)(const struct nz_ref_format *, int64_t ordinal, mpfr_ptr value);

    /* Read only by `get_value` and `decode`. */
    int lsb_exponent, fraction_bits; /* 2^lsb_exponent is the smallest gap */
    int64_t missing_subnormals;      /* codes after zero's that also decode to zero */
    const double *table;
} nz_ref_format;

/* The parameters of a block. */
typedef struct {
    double scale, zero_point, threshold;
} nz_ref_block_params;

typedef struct {
    int64_t index, count;
    const double *x;
    const int64_t *indices; /* row-major, ascending */
} nz_ref_block;

struct nz_ref_family {
    const char *parameters[NZ_MAX_PARAMETERS];
    void (*define)(nz_ref_format *);
    void (*get_value)(const nz_ref_format *, int64_t ordinal, mpfr_ptr value); /* ordinal >= 0 */
    double (*decode)(const nz_ref_format *, uint32_t code);

    /* The rest of the functions may be nullptr. */

    /* Sets `element` and returns true for a special-case input that is not rounded to the value
     * set. */
    bool (*round_special_case)(const nz_ref_format *, double x, nz_ref_block_params, nz_rounding,
                               double *element);
    /* The element for an x that is infinite or rounds out of range, under overflow=special or
     * overflow=propagate, if the family has a rule of its own. */
    double (*saturate)(const nz_ref_format *, double x, nz_rounding, bool propagate);
    /* Whether quantizing never gives this code, because another has the same value. */
    bool (*is_redundant_code)(const nz_ref_format *, uint32_t code);

    /* For a family that scales itself: a block's parameters; the number to round, if it is not x /
     * scale; and the element, if it is not that number rounded. */
    nz_ref_block_params (*calibrate)(const nz_ref_format *, const nz_ref_block *);
    double (*normalize_input)(const nz_ref_format *, double x, nz_ref_block_params);
    double (*compute_element)(const nz_ref_format *, double rounded, nz_ref_block_params);

    /* For a block codec, in place of all of the above but `define`: the decoded values of
     * `block_size` finite binary32 numbers. The signs of zeros count. */
    void (*round_block)(const nz_ref_format *, const double *x, double *y);

    /* Patterns of keys for `numzoo verify`, each list ending in nullptr. It takes those `cases`
     * that are narrow enough, and all `wide_cases`. */
    const char *const *cases, *const *wide_cases;
};

#define NZ_REF_CASES(...) ((const char *const[]){__VA_ARGS__, nullptr})

/* nullptr if the family has no definition here. */
const nz_ref_family *nz_ref_find(const char *name);

/* Keys to add to any format that accepts them. */
extern const char *const nz_ref_variations[];
extern const int nz_ref_variation_count;

/* Complete patterns that cover the scaling keys, and those for a large tensor; to a nullptr. */
extern const char *const nz_ref_scaled_cases[], *const nz_ref_large_cases[];

static inline int64_t nz_ref_power_of_two(int power) {
    return (int64_t)1 << power;
}

/* The parameter's value if the spec gives one, else the default. */
int nz_ref_get_argument_or_default(const nz_ref_format *format, int parameter, int64_t fallback);

/* The value of any ordinal, including a negative one. */
void nz_ref_get_exact_value(const nz_ref_format *format, int64_t ordinal, mpfr_ptr value);
double nz_ref_value(const nz_ref_format *format, int64_t ordinal);

/* Sets the width and the ordinal range of a format in which every sign-magnitude code is finite. */
void nz_ref_define_sign_magnitude(nz_ref_format *format, int width, bool has_zero);

/* `decode` for a magnitude that is the ordinal, after a sign bit if there are negative values. An
 * infinity follows the largest magnitude. Other magnitudes, and an unused -0, are NaN. */
double nz_ref_decode_sign_magnitude(const nz_ref_format *format, uint32_t code);

/* `decode` for a code that is the ordinal modulo 2^width. Other codes are NaN. */
double nz_ref_decode_twos_complement(const nz_ref_format *format, uint32_t code);

/* `get_value` for ordinal * 2^lsb_exponent, and for a float with a hidden bit whose exponent and
 * fraction fields are the ordinal. */
void nz_ref_get_fixed_point_value(const nz_ref_format *format, int64_t ordinal, mpfr_ptr value);
void nz_ref_get_float_value(const nz_ref_format *format, int64_t ordinal, mpfr_ptr value);

/* `round_special_case` that maps +-0 to ordinal 0, in a format that has no zero. */
bool nz_ref_map_zero_to_minimum(const nz_ref_format *format, double x, nz_ref_block_params params,
                                nz_rounding mode, double *element);

/* `get_boundary` for the geometric mean of two neighbours, unless the first is zero. */
void nz_ref_get_geometric_mean(const nz_ref_format *format, int64_t ordinal, mpfr_ptr value);

/* One IEEE operation, in binary32 if `is_f32` and otherwise in binary64. */
typedef int nz_ref_operation(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t);
double nz_ref_apply_operation(nz_ref_operation *operation, double a, double b, bool is_f32);
double nz_ref_to_binary32(double x);

/* A codec's binary32 operations. */
double nz_ref_add(double a, double b);
double nz_ref_subtract(double a, double b);
double nz_ref_multiply(double a, double b);
double nz_ref_divide(double a, double b);
double nz_ref_sqrt(double x);
double nz_ref_reciprocal(double x); /* 0 if it is infinite */

/* To nearest with ties to even. Both saturate at the largest finite value. */
double nz_ref_to_binary16(double x);
double nz_ref_to_bfloat16(double x);

/* The first of `count` values that has the largest magnitude. */
double nz_ref_find_signed_max(const double *x, int count);

/* x / scale in binary64, never underflowing to zero. A scale of 0 counts as 1. */
double nz_ref_quotient(double x, double scale);

/* floor and ceil of log2(magnitude). Zero gives a result below every exponent, and infinity one
 * above. */
int nz_ref_floor_log2(double magnitude);
int nz_ref_ceil_log2(double magnitude);

/* The scale 2^exponent, with `exponent` clamped to [lowest, highest]. */
nz_ref_block_params nz_ref_power_scale(int exponent, int lowest, int highest);

double nz_ref_amax(const nz_ref_block *block);

/* Adds a term for each finite value in the documented order, and returns the number of terms for
 * which `term` returned true. `sum` has binary64's precision, and no limit on the exponent. */
typedef bool nz_ref_term(const void *context, double x, mpfr_ptr term);
int64_t nz_ref_ordered_sum(const nz_ref_block *block, nz_ref_term *term, const void *context,
                           mpfr_ptr sum);

/* The mean of the finite magnitudes above `threshold`, in binary32; 0 if there are none. */
double nz_ref_mean_above(const nz_ref_block *block, double threshold);

#endif
