#include "format/build.h"

#include "base/memory.h"
#include "base/scope.h"
#include "format/keys.h"
#include "format/registry.h"
#include "presets.h"

#include <string.h>
#include <unistd.h>

static nz_status reject_format_name(const char *name, nz_error *error) {
    char spec[NZ_EXPANDED_SPEC_SIZE];
    if (nz_expand_format_name(name, spec))
        return nz_bad_input(error, "unknown format '%.80s'; write %s", name, spec);
    if (access(nz_format_path("%s.so", name).chars, F_OK) == 0)
        return nz_bad_input(error,
                            "unknown format '%.80s'; to load %.80s.so from this directory, "
                            "export NUMZOO_PLUGIN_PATH=$PWD",
                            name, name);
    NZ_SCOPED(nz_string_list_free) nz_string_list names = {};
    NZ_TRY(nz_list_families(&names, error));
    nz_add_string(&names, NZ_NO_FORMAT);
    for (const nz_preset *preset = nz_presets; preset->name; preset++)
        nz_add_string(&names, "%s", preset->name);
    return nz_reject_unknown_name(error, "format", name, (const char *const *)names.items,
                                  (int)names.count);
}

static nz_status consume_family_arguments(nz_spec *spec, nz_format *format, nz_error *error) {
    for (int i = 0; i < format->family->parameter_count; i++) {
        const nz_parameter *parameter = &format->family->parameters[i];
        nz_argument *argument = &format->arguments[i];
        NZ_TRY(nz_consume_argument(spec, parameter, argument, error));
        if (argument->automatic && format->traits.scaled) {
            if (argument->given || parameter->kind != NZ_SHIFT)
                return nz_reject_combination(spec, error, "%s=auto cannot go with a scale",
                                             parameter->name);
            argument->automatic = false; /* the scale replaces the automatic shift */
        }
        if (argument->automatic)
            format->automatic = i;
    }
    return NZ_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion): the spec parser bounds the nesting depth */
static nz_status build_scale_format(nz_spec *spec, const char *value, nz_format *format,
                                    nz_error *error) {
    NZ_SCOPED(nz_malloc_cleanup) char *text = nz_inner_spec_copy(value);
    if (!text)
        return nz_out_of_memory(error);
    nz_status status =
        nz_format_build(text, spec->directory, &format->scaling.format, spec->impossible, error);
    const nz_format *scale = format->scaling.format;
    if (!scale)
        return nz_add_error_context(status, error, "scale");
    if (format->traits.sharing.source != NZ_UNSHARED)
        return nz_reject_combination(spec, error,
                                     "%s has scales of its own, so it takes no scale key",
                                     format->family->name);
    if (!scale->family || scale->block.kind != NZ_NO_BLOCKS || scale->automatic >= 0 ||
        scale->traits.rounding != NZ_NEAREST_EVEN || !nz_fits_binary32(&scale->traits) ||
        !(scale->traits.largest > 0))
        return nz_reject_combination(
            spec, error,
            "scale=%.80s: expected an unscaled element format with no auto "
            "parameter, rounded to nearest_even, whose values fit binary32",
            value);
    return nz_consume_scaling_keys(spec, format, error);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static nz_status apply_spec(nz_spec *spec, nz_format *format, nz_error *error) {
    /* Checked first, because without parentheses an inner spec's keys are parsed as this spec's. */
    for (const nz_spec_entry *pair = spec->pairs; pair < spec->pairs + spec->count; pair++)
        if (strcmp(pair->key, "scale") == 0)
            NZ_TRY(nz_check_inner_spec(pair->key, pair->value, error));
    NZ_TRY(nz_reject_unknown_keys(spec, format->family, error));
    if (!format->family)
        return NZ_OK;
    const nz_spec_entry *scale = nullptr;
    if (!nz_is_codec(format->family))
        NZ_TRY(nz_consume_rounding_keys(spec, format, &scale, error));
    NZ_TRY(consume_family_arguments(spec, format, error));
    const char *problem = nz_format_configure(format);
    if (problem)
        return nz_reject_combination(spec, error, "%s", problem);
    if (scale)
        NZ_TRY(build_scale_format(spec, scale->value, format, error));
    if (scale || format->traits.sharing.source != NZ_UNSHARED || nz_is_codec(format->family))
        NZ_TRY(nz_consume_block_keys(spec, format, error));
    nz_derive_scaling_traits(format);
    return nz_reject_unused_keys(spec, error);
}

nz_status nz_format_canonicalize_spec(nz_format *format, nz_error *error) {
    nz_text text = {};
    nz_text_add(&text, "%s", format->family ? format->family->name : NZ_NO_FORMAT);
    if (format->family) {
        for (int i = 0; i < format->family->parameter_count; i++) {
            nz_text_add(&text, ",%s=", format->family->parameters[i].name);
            nz_write_value(&text, &format->family->parameters[i], &format->arguments[i]);
        }
        nz_write_shared_keys(&text, format);
    }
    format->spec = nz_text_take(&text);
    if (!format->spec)
        return nz_out_of_memory(error);
    if (format->family && format->spec[strlen(format->family->name)])
        format->spec[strlen(format->family->name)] = ':';
    return NZ_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
nz_status nz_format_build(const char *text, const char *directory, nz_format **format,
                          bool *impossible, nz_error *error) {
    NZ_SCOPED(nz_spec_free) nz_spec spec = {.directory = directory, .impossible = impossible};
    *impossible = false;
    *format = nullptr;
    NZ_TRY(nz_add_error_context(nz_spec_read(text, &spec, error), error, "format '%.120s'", text));
    NZ_SCOPED(nz_malloc_cleanup) char *label = nz_spec_label(&spec);
    if (!label)
        return nz_out_of_memory(error);
    NZ_TRY(nz_spec_apply_presets(&spec, error));
    const nz_family *family = nullptr;
    if (strcmp(spec.name, NZ_NO_FORMAT) != 0) {
        NZ_TRY(nz_find_family(spec.name, &family, error));
        if (!family)
            return reject_format_name(spec.name, error);
    }
    NZ_SCOPED(nz_format_cleanup) nz_format *created = nullptr;
    NZ_TRY(nz_format_new(family, label, &created, error));
    NZ_TRY(
        nz_add_error_context(apply_spec(&spec, created, error), error, "format '%.120s'", label));
    NZ_TRY(nz_format_canonicalize_spec(created, error));
    *format = nz_format_retain(created);
    return NZ_OK;
}

nz_status nz_format_parse(const char *spec, nz_format **format, nz_error *error) {
    NZ_ENTRY_SCOPE;
    bool impossible;
    return nz_format_build(spec, nullptr, format, &impossible, error);
}
