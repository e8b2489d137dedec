/* A format's value set: its definition, and the gaps between its values. */
#include "oracle/oracle.h"

#include <gsl/gsl_sort_double.h>
#include <stdlib.h>

constexpr int MAX_DECODED_WIDTH = 20;

static nz_status define_by_reference(nz_oracle *oracle, const nz_ref_family *family,
                                     nz_error *error) {
    nz_ref_format *definition = &oracle->definition;
    definition->family = family;
    for (int i = 0; i < NZ_MAX_PARAMETERS && family->parameters[i]; i++) {
        const nz_argument *argument = nz_format_argument(oracle->format, family->parameters[i]);
        if (!argument)
            return nz_failed(
                error,
                "the plugin '%s' has no parameter '%s', which its reference definition expects",
                oracle->format->family->name, family->parameters[i]);
        definition->arguments[i] = argument;
        definition->integer_arguments[i] =
            fabs(argument->number) <= INT32_MAX ? (int)argument->number : 0;
    }
    family->define(definition);
    return NZ_OK;
}

static void get_decoded_value(const nz_ref_format *definition, int64_t ordinal, mpfr_ptr value) {
    mpfr_set_d(value, definition->table[ordinal], MPFR_RNDN);
}

/* The value set of a user's plugin is its finite decoded values, sorted. */
static nz_status define_by_decoding(nz_oracle *oracle, nz_error *error) {
    static const nz_ref_family decoded_family = {.get_value = get_decoded_value};
    const nz_format *format = oracle->format;
    if (format->traits.width > MAX_DECODED_WIDTH)
        return nz_bad_input(
            error, "%s has %d bits: expected at most %d, or a definition in formats/reference",
            format->label, format->traits.width, MAX_DECODED_WIDTH);
    uint32_t code_count = UINT32_C(1) << format->traits.width, finite_count = 0;
    double *values = oracle->decoded = malloc(code_count * sizeof(double));
    if (!values)
        return nz_out_of_memory(error);
    nz_ref_format *definition = &oracle->definition;
    for (uint32_t code = 0; code < code_count; code++) {
        double value;
        nz_format_decode(format, &code, 1, &value);
        definition->signed_zero |= nz_are_identical(value, -0.0);
        definition->has_infinity |= isinf(value) != 0;
        if (isfinite(value))
            values[finite_count++] = value == 0 ? 0 : value;
    }
    gsl_sort(values, 1, finite_count);
    for (uint32_t i = 1; i < finite_count; i++)
        if (values[i] > values[definition->last])
            values[++definition->last] = values[i];
    if (definition->last == 0)
        return nz_failed(error, "%s decodes to %d distinct finite values: expected at least 2",
                         format->label, finite_count > 0);
    definition->family = &decoded_family;
    definition->table = values;
    definition->width = format->traits.width;
    /* These come from the plugin's traits, since an unused code also decodes to NaN. */
    definition->has_nan = format->traits.has_nan;
    definition->headroom = format->traits.headroom > 0 ? format->traits.headroom : 1;
    return NZ_OK;
}

/* A codec has no value set, and so no limits at which it clips. */
static nz_status define_codec(nz_oracle *oracle, const nz_ref_family *family, nz_error *error) {
    const nz_codec_traits *codec = &oracle->format->traits.codec;
    nz_ref_format *definition = &oracle->definition;
    *definition = (nz_ref_format){.lowest = -INFINITY,
                                  .largest = INFINITY,
                                  .block_size = codec->block_size,
                                  .block_bits = codec->block_bits};
    if (family)
        NZ_TRY(define_by_reference(oracle, family, error));
    if (definition->block_size == codec->block_size && definition->block_bits == codec->block_bits)
        return NZ_OK;
    return nz_failed(error, "%s packs %d values into %d bits, but its definition packs %d into %d",
                     oracle->format->label, codec->block_size, codec->block_bits,
                     definition->block_size, definition->block_bits);
}

/* A user's plugin of the other kind may have a built-in family's name. */
const nz_ref_family *nz_oracle_find_reference(const nz_family *family) {
    const nz_ref_family *reference = nz_ref_find(family->name);
    return reference && (reference->round_block != nullptr) == nz_is_codec(family) ? reference
                                                                                   : nullptr;
}

nz_status nz_oracle_open(const nz_format *format, nz_oracle *oracle, nz_error *error) {
    *oracle = (nz_oracle){.format = format, .definition = {.largest = NAN, .headroom = 1}};
    const nz_ref_family *family = nz_oracle_find_reference(format->family);
    if (nz_is_codec(format->family))
        return define_codec(oracle, family, error);
    NZ_TRY(family ? define_by_reference(oracle, family, error) : define_by_decoding(oracle, error));
    nz_ref_format *definition = &oracle->definition;
    if (isnan(definition->largest)) {
        definition->lowest = nz_ref_value(definition, definition->first);
        definition->largest = nz_ref_value(definition, definition->last);
    }
    bool extended = definition->overflows && format->traits.special_overflow;
    oracle->max_ordinal = definition->last + extended;
    oracle->min_ordinal = definition->first - (extended && definition->lowest <= 0);
    oracle->max_value = nz_ref_value(definition, oracle->max_ordinal);
    oracle->min_value = nz_ref_value(definition, oracle->min_ordinal);
    oracle->gap.ordinal = oracle->min_ordinal - 1;
    return NZ_OK;
}

void nz_oracle_close(nz_oracle *oracle) {
    free(oracle->decoded);
    oracle->decoded = nullptr;
}

static nz_parity get_multiple_parity(mpfr_srcptr lower, mpfr_srcptr width) {
    NZ_REF_NUMBER(multiple);
    if (mpfr_div(multiple, lower, width, MPFR_RNDN) != 0 || !mpfr_integer_p(multiple))
        return NZ_NEITHER_IS_EVEN;
    mpfr_div_2ui(multiple, multiple, 1, MPFR_RNDN);
    return mpfr_integer_p(multiple) ? NZ_LOWER_IS_EVEN : NZ_LOWER_IS_ODD;
}

/* Lets the family adjust the midpoint. Its rule covers positive ordinals; negative ones mirror
 * it. */
static void move_boundary(const nz_ref_format *definition, const nz_gap *gap, mpfr_ptr boundary) {
    if (gap->lower >= 0) {
        definition->get_boundary(definition, gap->ordinal, boundary);
    } else if (gap->upper <= 0) {
        bool has_zero = nz_ref_value(definition, 0) == 0;
        mpfr_neg(boundary, boundary, MPFR_RNDN);
        definition->get_boundary(definition, -gap->ordinal - (has_zero ? 1 : 2), boundary);
        mpfr_neg(boundary, boundary, MPFR_RNDN);
    }
}

nz_gap nz_oracle_get_gap(const nz_oracle *oracle, int64_t ordinal) {
    const nz_ref_format *definition = &oracle->definition;
    NZ_REF_NUMBER(lower);
    NZ_REF_NUMBER(upper);
    NZ_REF_NUMBER(width);
    NZ_REF_NUMBER(boundary);
    nz_ref_get_exact_value(definition, ordinal, lower);
    nz_ref_get_exact_value(definition, ordinal + 1, upper);
    mpfr_sub(width, upper, lower, MPFR_RNDN);
    nz_gap gap = {.ordinal = ordinal,
                  .lower = mpfr_get_d(lower, MPFR_RNDN),
                  .upper = mpfr_get_d(upper, MPFR_RNDN),
                  .width = mpfr_get_d(width, MPFR_RNDN)};

    bool exact = mpfr_add(boundary, lower, upper, MPFR_RNDD) == 0;
    mpfr_div_2ui(boundary, boundary, 1, MPFR_RNDN);
    if (definition->get_boundary)
        move_boundary(definition, &gap, boundary);
    gap.boundary = mpfr_get_d(boundary, MPFR_RNDD);
    gap.boundary_is_exact =
        (exact || definition->get_boundary) && mpfr_cmp_d(boundary, gap.boundary) == 0;

    /* Without a zero, ordinal -1 mirrors ordinal 0 and has the same parity. */
    bool shifted =
        ordinal < 0 && definition->ties != NZ_REF_EVEN_MULTIPLE && nz_ref_value(definition, 0) != 0;
    gap.parity = definition->ties == NZ_REF_EVEN_MULTIPLE ? get_multiple_parity(lower, width)
                 : (ordinal + shifted) % 2 == 0           ? NZ_LOWER_IS_EVEN
                                                          : NZ_LOWER_IS_ODD;
    return gap;
}

const nz_gap *nz_oracle_find_gap(nz_oracle *oracle, double x) {
    if (oracle->gap.lower <= x && x < oracle->gap.upper)
        return &oracle->gap;
    /* Checks visit values in increasing order, so try the next gap first. */
    if (x == oracle->gap.upper && oracle->gap.width > 0) {
        oracle->gap = nz_oracle_get_gap(oracle, oracle->gap.ordinal + 1);
        return &oracle->gap;
    }
    NZ_REF_NUMBER(target);
    NZ_REF_NUMBER(value);
    mpfr_set_d(target, x, MPFR_RNDN);
    int64_t below = oracle->min_ordinal, above = oracle->max_ordinal;
    while (above - below > 1) {
        int64_t middle = below + (above - below) / 2;
        nz_ref_get_exact_value(&oracle->definition, middle, value);
        *(mpfr_lessequal_p(value, target) ? &below : &above) = middle;
    }
    oracle->gap = nz_oracle_get_gap(oracle, below);
    return &oracle->gap;
}

double nz_oracle_get_absmax_bound(const nz_oracle *oracle) {
    const nz_ref_format *definition = &oracle->definition;
    if (oracle->decoded && oracle->format->traits.absmax_bound > 0)
        return oracle->format->traits.absmax_bound;
    return definition->bound_is_halfway ? definition->largest / 2 - definition->lowest / 2
                                        : definition->largest;
}
