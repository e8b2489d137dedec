/* Reference counting and reconfiguration of formats, and direct calls to their plugins. */
#include "format/build.h"

#include "base/isa.h"

#include <stdlib.h>
#include <string.h>

nz_status nz_format_new(const nz_family *family, const char *label, nz_format **format,
                        nz_error *error) {
    *format = malloc(sizeof **format);
    if (!*format)
        return nz_out_of_memory(error);
    **format = (nz_format){.family = family,
                           .automatic = -1,
                           .state = calloc(1, (family ? family->state_size : 0) + 1),
                           .label = strdup(label),
                           .references = 1};
    return (*format)->state && (*format)->label ? NZ_OK : nz_out_of_memory(error);
}

nz_format *nz_format_retain(const nz_format *format) {
    nz_format *shared = (nz_format *)format;
    shared->references++;
    return shared;
}

/* NOLINTNEXTLINE(misc-no-recursion): a scale has no scale */
void nz_format_free(nz_format *format) {
    if (!format || --format->references > 0)
        return;
    for (int i = 0; i < NZ_MAX_PARAMETERS; i++)
        free(format->arguments[i].list);
    nz_format_free(format->scaling.format);
    nz_format_free(format->scaling.upward_format);
    free(format->state);
    free(format->spec);
    free(format->label);
    free(format);
}

void nz_format_cleanup(nz_format **format) {
    nz_format_free(*format);
}

const char *nz_format_spec(const nz_format *format) {
    return format->spec;
}

const char *nz_format_label(const nz_format *format) {
    return format->label;
}

bool nz_format_is_none(const nz_format *format) {
    return !format || !format->family;
}

const nz_argument *nz_format_argument(const nz_format *format, const char *name) {
    for (int i = 0; format->family && i < format->family->parameter_count; i++)
        if (strcmp(format->family->parameters[i].name, name) == 0)
            return &format->arguments[i];
    return nullptr;
}

/* Configures a copy of `format` with rounding `mode`, and with `choice` for the `auto` argument. */
static nz_status reconfigure(const nz_format *format, nz_rounding mode, nz_argument choice,
                             nz_format **resolved, nz_error *error) {
    NZ_SCOPED(nz_format_cleanup) nz_format *created = nullptr;
    NZ_TRY(nz_format_new(format->family, format->label, &created, error));
    created->traits = (nz_traits){.rounding = mode,
                                  .scaled = format->traits.scaled,
                                  .special_overflow = format->traits.special_overflow,
                                  .propagate_infinity = format->traits.propagate_infinity};
    created->random_bits = format->random_bits;
    created->block = format->block;
    created->scaling = format->scaling;
    if (created->scaling.format)
        nz_format_retain(created->scaling.format);
    if (created->scaling.upward_format)
        nz_format_retain(created->scaling.upward_format);
    for (int i = 0; i < format->family->parameter_count; i++) {
        const nz_argument *from = i == format->automatic ? &choice : &format->arguments[i];
        nz_argument *to = &created->arguments[i];
        *to = (nz_argument){.number = from->number, .count = from->count, .given = true};
        if (from->list && !(to->list = calloc((size_t)from->count, sizeof(double))))
            return nz_out_of_memory(error);
        if (from->list)
            memcpy(to->list, from->list, (size_t)from->count * sizeof(double));
    }
    const char *problem = nz_format_configure(created);
    if (problem)
        return nz_bad_input(error, "format '%.120s': %s", format->label, problem);
    nz_derive_scaling_traits(created);
    NZ_TRY(nz_format_canonicalize_spec(created, error));
    *resolved = nz_format_retain(created);
    return NZ_OK;
}

nz_status nz_format_resolve_auto(const nz_format *format, nz_argument choice, nz_format **resolved,
                                 nz_error *error) {
    return reconfigure(format, format->traits.rounding, choice, resolved, error);
}

nz_status nz_format_with_rounding(const nz_format *format, nz_rounding mode, nz_format **other,
                                  nz_error *error) {
    return reconfigure(format, mode, (nz_argument){}, other, error);
}

const nz_family_loops *nz_format_loops(const nz_format *format, nz_dtype compute_type) {
    return format->family->loops[nz_get_active_isa()][compute_type == NZ_F64];
}

void nz_format_decode(const nz_format *format, const uint32_t *codes, int64_t count,
                      double *values) {
    for (int64_t start = 0; start < count; start += NZ_BATCH) {
        nz_batch batch = {.count = (int)NZ_MIN(NZ_BATCH, count - start), .tensor_scale = 1};
        nz_format_loops(format, NZ_F64)
            ->dequantize(format->state, &format->traits, &batch, codes + start, values + start);
    }
}
