/* Posits as in the 2022 standard, with any exponent size. The standard rounds the bit string, so
 * where the regime truncates the exponent field, the rounding boundary is the geometric mean. */
#include <numzoo/family.h>

typedef struct {
    int32_t width, es;
    double smallest, largest;
    double infinite; /* the result for an infinite input */
} format;

enum { WIDTH, ES };
static const nz_parameter parameters[] = {
    {"width", NZ_INTEGER, 2, 32, NULL, NZ_REQUIRED, "bits in a code"},
    {"es", NZ_INTEGER, 0, 9, NULL, "2", "exponent bits"},
};

static const char *configure(nz_argument *arguments, format *f, nz_traits *traits) {
    f->width = traits->width = (int)arguments[WIDTH].number;
    f->es = (int)arguments[ES].number;
    int max_exponent = (f->width - 2) << f->es;
    if (max_exponent > 1022)
        return NZ_OUTSIDE_BINARY64;
    traits->largest = f->largest = ldexp(1, max_exponent);
    traits->lowest = -f->largest;
    traits->smallest = traits->quantum = f->smallest = 1 / f->largest;
    traits->precision = f->width > f->es + 2 ? f->width - f->es - 2 : 1;
    traits->has_zero = traits->has_nan = traits->short_ties = true;
    traits->needs_binary64 = max_exponent > 126 || traits->precision > 23 || f->es > 6;
    /* Precision is highest below 2^(2^es), so a scale maps the data to that range's top binade. */
    traits->headroom = fmax(f->largest / fmax(ldexp(1, (1 << f->es) - 1), 2), 1);
    /* Neighbours are at most 2^(2^es) times apart. */
    traits->narrow_draws = f->es <= 4 && f->smallest >= NZ_MIN_F32_GAP_LSB;
    f->infinite = traits->special_overflow ? (double)NAN : f->largest;
    nz_add_field(traits, "sign", 1);
    nz_add_field(traits, "regime, exponent and fraction", f->width - 1);
    return NULL;
}

/* A magnitude's regime, and how many bits the regime leaves for the exponent and fraction. */
NZ_FN int32_t get_regime(const format *f, nz_real magnitude) {
    return nz_exponent(magnitude) >> f->es;
}

NZ_FN int32_t count_tail_bits(const format *f, int32_t regime) {
    int32_t tail_bits = f->width - 3 - (regime ^ (regime >> 31));
    return tail_bits > 0 ? tail_bits : 0;
}

/* Without its bias, the exponent and fraction of nz_real equal the posit's regime, exponent and
 * fraction read as one binary number. Rounding drops the low bits that do not fit. */
NZ_FN nz_real round_value(const format *f, nz_real x, nz_rounder r) {
    const nz_bits one = nz_bits_of(1);
    nz_real smallest = NZ_R(f->smallest);
    nz_real clamped = nz_at_most(nz_abs(x) > smallest ? nz_abs(x) : smallest, NZ_R(f->largest));
    int32_t regime = get_regime(f, clamped), tail_bits = count_tail_bits(f, regime);
    int32_t dropped = NZ_FRACTION_BITS + f->es - tail_bits;
    nz_bits lsb = (nz_bits)1 << dropped, bit_string = nz_bits_of(clamped) - one;
    nz_bits odd = tail_bits > 0 ? bit_string >> dropped & 1 : (nz_bits)((uint32_t)regime >> 31);
    nz_real rounded;
    if (r.kind == NZ_KIND_NEAREST_EVEN) {
        rounded = nz_real_of(((bit_string + lsb / 2 - 1 + odd) & (0 - lsb)) + one);
        rounded = x == 0 ? 0 : rounded;
    } else if (r.kind == NZ_KIND_STOCHASTIC) {
        /* The largest value is its own inner neighbour, so it never rounds up. */
        nz_bits below = (bit_string & (0 - lsb)) + one;
        nz_real inner = nz_abs(x) < smallest ? 0 : nz_real_of(below);
        nz_real outer = nz_abs(x) < smallest ? smallest : nz_real_of(below + lsb);
        nz_real distance = nz_at_most(nz_abs(x), NZ_R(f->largest)) - inner;
        rounded = nz_draws_outward(r, distance, outer - inner) ? outer : inner;
    } else {
        nz_bits inner = (bit_string & (0 - lsb)) + one;
        nz_real outer = nz_real_of(inner + (clamped < NZ_R(f->largest) ? lsb : 0));
        rounded = nz_pick_by_side(r, nz_with_sign(clamped, x), nz_real_of(inner), outer,
                                  NZ_R((int32_t)odd), clamped - nz_real_of(inner + lsb / 2));
        /* To nearest, only zero rounds to zero. */
        nz_real underflow_value = nz_pick_by_side(r, x, 0, smallest, 0, 1);
        rounded = nz_abs(x) < smallest ? underflow_value : rounded;
    }
    rounded = nz_abs(x) > NZ_HUGE ? NZ_R(f->infinite) : rounded;
    return nz_is_nan(x) ? x : nz_with_sign(rounded, x) + 0;
}

NZ_FN uint32_t encode(const format *f, nz_real value) {
    nz_real clamped = nz_abs(value) > 0 ? nz_abs(value) : 1;
    int32_t regime = get_regime(f, clamped), tail_bits = count_tail_bits(f, regime);
    nz_bits bit_string = nz_bits_of(clamped) - nz_bits_of(1);
    uint32_t tail =
        (uint32_t)(bit_string >> (NZ_FRACTION_BITS + f->es - tail_bits)) & ((1U << tail_bits) - 1);
    int32_t ones = regime < 0 ? 0 : regime + 1;
    uint32_t head = regime < 0 ? 1U << tail_bits : ((1U << ones) - 1) << (f->width - 1 - ones);
    uint32_t code = (value < 0 ? 0 - (head | tail) : head | tail) & nz_low_bits(f->width);
    return nz_is_nan(value) ? 1U << (f->width - 1) : value == 0 ? 0 : code;
}

NZ_FN nz_real decode(const format *f, uint32_t code) {
    bool negative = code >> (f->width - 1) != 0;
    uint32_t magnitude = (negative ? 0 - code : code) & nz_low_bits(f->width - 1);
    /* The regime is a run of equal bits; the first bit that differs is found by its exponent. The
     * bit after it is cleared, so that the conversion cannot carry. */
    bool ones = magnitude >> (f->width - 2) != 0;
    uint32_t flipped = ones ? magnitude ^ nz_low_bits(f->width - 1) : magnitude;
    int32_t run =
        f->width - 2 - nz_exponent(NZ_R((int32_t)(flipped & ~(flipped >> 1))) + NZ_R(0.5));
    int32_t regime = ones ? run - 1 : -run, tail_bits = count_tail_bits(f, regime);
    nz_bits tail = magnitude & ((1U << tail_bits) - 1);
    nz_real value = nz_real_of(nz_bits_of(nz_power_of_two(regime * (1 << f->es))) +
                               (tail << (NZ_FRACTION_BITS + f->es - tail_bits)));
    value = magnitude != 0 ? value : negative ? NZ_NAN : 0;
    return negative ? -value : value;
}

#define NZ_NAME "posit"
#define NZ_SUMMARY "posits of the 2022 standard, with any exponent size"
#include <numzoo/module.h>
