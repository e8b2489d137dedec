/* Reference rounding from the formats' definitions. An input is located between two values once;
 * each rounding mode then chooses one. */
#ifndef NZ_ORACLE_ORACLE_H
#define NZ_ORACLE_ORACLE_H

#include "format/format.h"
#include "reference/reference.h"

#include <Random123/philox.h>

typedef enum { NZ_LOWER_IS_EVEN, NZ_LOWER_IS_ODD, NZ_NEITHER_IS_EVEN } nz_parity;

/* The interval from the value of one ordinal to that of the next. */
typedef struct {
    int64_t ordinal;
    double lower, upper, width;
    double boundary; /* of the nearest modes, rounded down */
    bool boundary_is_exact;
    nz_parity parity;
} nz_gap;

/* Caches its last search, so each thread needs its own. */
typedef struct {
    const nz_format *format; /* with `auto` resolved */
    nz_ref_format definition;
    double *decoded;                  /* the decoded values of a user's plugin, which define it */
    int64_t min_ordinal, max_ordinal; /* including the ordinals that decide overflow */
    double min_value, max_value;
    nz_gap gap;
} nz_oracle;

/* The family's definition, or nullptr for a user's plugin. */
const nz_ref_family *nz_oracle_find_reference(const nz_family *family);

nz_status nz_oracle_open(const nz_format *format, nz_oracle *oracle, nz_error *error);
void nz_oracle_close(nz_oracle *oracle);

/* Everything but x and the mode that an element depends on. */
typedef struct {
    nz_ref_block_params params;
    double tensor_scale;
    bool is_f32; /* the input was binary32 */
} nz_oracle_context;

#define NZ_UNSCALED_CONTEXT ((nz_oracle_context){.params.scale = 1, .tensor_scale = 1})

typedef struct {
    double x;
    double scaled;
    double lower, upper; /* equal if there is nothing to choose */
    double fraction;     /* the fraction of the gap, for stochastic rounding */
    int side;            /* of the boundary: -1, 0 or 1 */
    nz_parity parity;
} nz_oracle_location;

typedef struct {
    nz_rounding mode;
    uint32_t random_word;
} nz_oracle_mode;

typedef struct {
    double element; /* the decoded code */
    double value;   /* exact */
    double other;   /* `value`, unless the rules for a user's plugin leave a choice */
} nz_oracle_result;

/* `ordinal` is from `min_ordinal` to `max_ordinal` - 1. */
nz_gap nz_oracle_get_gap(const nz_oracle *oracle, int64_t ordinal);

/* The gap that contains `x`, which is at least `min_value` and less than `max_value`. */
const nz_gap *nz_oracle_find_gap(nz_oracle *oracle, double x);

/* A block's context in a format that has no `scale` key. */
nz_oracle_context nz_oracle_get_family_context(const nz_oracle *oracle, const nz_ref_block *block);

nz_oracle_location nz_oracle_locate(nz_oracle *oracle, double x, const nz_oracle_context *context);
nz_oracle_result nz_oracle_decide(const nz_oracle *oracle, const nz_oracle_location *location,
                                  const nz_oracle_context *context, nz_oracle_mode mode);

/* nz_oracle_locate, then nz_oracle_decide. */
nz_oracle_result nz_oracle_round(nz_oracle *oracle, double x, const nz_oracle_context *context,
                                 nz_oracle_mode mode);

/* The same with no scale, in a deterministic mode. */
double nz_oracle_round_element(nz_oracle *oracle, double x, nz_rounding mode);

/* Rounds to an unbounded integer. Of `format`, it uses only `random_bits`. */
double nz_oracle_round_to_integer(const nz_format *format, double x, nz_oracle_mode mode);

/* A block codec's values for `block_size` inputs of any kind: by its definition, or for a user's
 * codec by its scalar variant. The second function names that source. */
void nz_oracle_round_block(const nz_oracle *oracle, const double *x, double *y);
const char *nz_oracle_get_codec_source(const nz_oracle *oracle);

/* The finite binary32 number that a codec encodes in place of `x`. */
float nz_oracle_get_codec_input(double x);

/* A tensor's random stream. The fields after `stream` cache one Philox call, and start as zeros. */
typedef struct {
    uint64_t seed, stream;
    uint64_t call_count;
    philox4x32_ctr_t words;
} nz_oracle_stream;

/* The format's rounding mode for the value at the row-major `index`. */
nz_oracle_mode nz_oracle_get_mode(const nz_format *format, nz_oracle_stream *stream, int64_t index);

/* True if an infinite input gives NaN because the format's scale is taken from the data. */
bool nz_oracle_maps_infinity_to_nan(const nz_oracle *oracle);

/* What `absmax` maps a block's maximum to. */
double nz_oracle_get_absmax_bound(const nz_oracle *oracle);

/* The same number with the same sign of zero, or both NaN. */
static inline bool nz_are_identical(double a, double b) {
    return a == b ? !signbit(a) == !signbit(b) : isnan(a) && isnan(b);
}

/* Rounds to binary32 or binary64. A finite `value` saturates. */
double nz_oracle_round_to_type(double value, nz_dtype type);
/* True if `actual` is `result` rounded in that way. */
bool nz_oracle_result_matches(nz_oracle_result result, nz_dtype type, double actual);

#endif
