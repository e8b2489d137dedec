#include "plan/accumulator/stage_spec.h"

#include "base/memory.h"
#include "format/build.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

static const nz_parameter chunk_key = {"chunk", NZ_INTEGER, 1, 0x1p48, nullptr, NZ_DERIVED, ""};

/* A sum has no tensor to fit `auto` to, so an omitted shift is 0. */
static nz_status resolve_default_shift(nz_spec *spec, nz_format **format, nz_error *error) {
    int index = (*format)->automatic;
    if (index < 0)
        return NZ_OK;
    const nz_parameter *parameter = &(*format)->family->parameters[index];
    if ((*format)->arguments[index].given || parameter->kind != NZ_SHIFT)
        return nz_reject_combination(spec, error, "%s=auto: expected a value in an accumulator",
                                     parameter->name);
    NZ_SCOPED(nz_format_cleanup) nz_format *unresolved = *format;
    *format = nullptr;
    return nz_format_resolve_auto(unresolved, (nz_argument){}, format, error);
}

static nz_stage_layout get_stage_layout(const nz_traits *traits) {
    if (traits->plain_grid && traits->lowest == -traits->largest)
        return NZ_FLOATING_POINT;
    bool fixed =
        traits->even_gaps && traits->has_zero && !traits->needs_generic_path &&
        !traits->special_overflow && traits->precision > 1 && traits->smallest == traits->quantum &&
        fmax(traits->largest, -traits->lowest) <= ldexp(traits->quantum, traits->precision);
    return fixed ? NZ_FIXED_POINT : NZ_GENERIC_LAYOUT;
}

static nz_status describe_stage(nz_spec *spec, bool wraps, nz_stage *stage, nz_error *error) {
    const nz_format *format = stage->format;
    const nz_traits *traits = &format->traits;
    if (!format->family || format->block.kind != NZ_NO_BLOCKS)
        return nz_reject_combination(
            spec, error,
            "'%.80s' is not an unscaled element format, such as binary16 or "
            "integer:width=32 (which needs a frac_width to hold fractions)",
            format->label);
    double modulus = ldexp(traits->quantum, traits->width);
    if (wraps && traits->largest - traits->lowest + traits->quantum != modulus)
        return nz_reject_combination(
            spec, error, "overflow=wrap for '%.80s': expected an integer format of full range",
            format->label);
    /* A sum is passed to the format with 53 bits, the last of which is a sticky bit. */
    int max_random_bits = DBL_MANT_DIG - 2 - traits->precision - 2 * wraps;
    if (traits->rounding == NZ_STOCHASTIC && format->random_bits > max_random_bits)
        return nz_reject_combination(
            spec, error,
            "random_bits=%d: expected at most %d in an accumulator of %d-bit precision",
            format->random_bits, max_random_bits, traits->precision);
    *stage = (nz_stage){.format = stage->format,
                        .layout = wraps ? NZ_FIXED_POINT : get_stage_layout(traits),
                        .rounding = traits->rounding,
                        .random_bits = format->random_bits,
                        .lowest = fmin(traits->lowest, 0),
                        .largest = fmax(traits->largest, 0),
                        .quantum = traits->quantum,
                        .modulus = wraps ? modulus : 0};
    return NZ_OK;
}

nz_status nz_parse_stage(nz_spec *spec, nz_stage *stage, nz_error *error) {
    NZ_SCOPED(nz_text_free) nz_text text = {};
    nz_text_add(&text, "%s", spec->name);
    bool wraps = false;
    char separator = ':';
    for (const nz_spec_entry *pair = spec->pairs; pair < spec->pairs + spec->count; pair++)
        if (strcmp(pair->key, "overflow") == 0 && strcasecmp(pair->value, "wrap") == 0) {
            wraps = true;
        } else if (!pair->used) {
            nz_text_add(&text, "%c%s=%s", separator, pair->key, pair->value);
            separator = ',';
        }
    NZ_TRY(nz_check_text(&text, error));
    NZ_TRY(nz_format_build(text.chars, spec->directory, &stage->format, spec->impossible, error));
    if (stage->format->block.kind == NZ_NO_BLOCKS)
        NZ_TRY(resolve_default_shift(spec, &stage->format, error));
    return describe_stage(spec, wraps, stage, error);
}

nz_status nz_read_stage(const nz_spec *parent, const char *key, const char *text, nz_stage *stage,
                        nz_error *error) {
    NZ_TRY(nz_check_inner_spec(key, text, error));
    NZ_SCOPED(nz_malloc_cleanup) char *inner = nz_inner_spec_copy(text);
    if (!inner)
        return nz_out_of_memory(error);
    NZ_SCOPED(nz_spec_free)
    nz_spec spec = {.directory = parent->directory, .impossible = parent->impossible};
    nz_status status = nz_spec_read(inner, &spec, error);
    if (status == NZ_OK)
        status = nz_parse_stage(&spec, stage, error);
    return nz_add_error_context(status, error, "%s", key);
}

/* A format's canonical spec ends with its overflow rule. */
void nz_write_stage(nz_text *text, const nz_stage *stage) {
    const char *spec = stage->format->spec;
    if (stage->modulus > 0)
        nz_text_add(text, "%.*s=wrap", (int)(strrchr(spec, '=') - spec), spec);
    else
        nz_text_add(text, "%s", spec);
}

void nz_write_inner_stage(nz_text *text, const char *key, const nz_stage *stage) {
    nz_text_add(text, ",%s=%s", key, stage->format ? "(" : "none");
    if (stage->format) {
        nz_write_stage(text, stage);
        nz_text_add(text, ")");
    }
}

nz_status nz_parse_chunk_keys(nz_spec *spec, nz_accumulator_config *config, nz_error *error) {
    const nz_spec_entry *chunk = nz_spec_consume_key(spec, chunk_key.name),
                        *outer = nz_spec_consume_key(spec, "outer");
    if (!chunk && outer)
        return nz_bad_input(error, "outer=%.80s applies only with chunk, as in chunk=128",
                            outer->value);
    if (!chunk || strcasecmp(chunk->value, "none") == 0)
        return NZ_OK; /* so that `chunk=none/128` can be combined with `outer` */
    nz_argument size = {};
    NZ_TRY(nz_read_value(spec, &chunk_key, chunk->value, &size, error));
    config->chunk = (int64_t)size.number;
    return nz_read_stage(spec, "outer", outer ? outer->value : "binary32",
                         &config->stages[NZ_OUTER_STAGE], error);
}

void nz_write_chunk_keys(nz_text *text, const nz_accumulator_config *config) {
    if (config->chunk == 0) {
        nz_text_add(text, ",chunk=none");
        return;
    }
    nz_text_add(text, ",chunk=%" PRId64, config->chunk);
    nz_write_inner_stage(text, "outer", &config->stages[NZ_OUTER_STAGE]);
}
