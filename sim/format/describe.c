/* `numzoo formats`: lists the families and presets, and describes one family or format. */
#include "base/scope.h"
#include "format/arguments.h"
#include "format/format.h"
#include "format/registry.h"
#include "numzoo/words.h"
#include "presets.h"

#include <gsl/gsl_sort_double.h>
#include <math.h>

constexpr int MAX_LISTED_WIDTH = 8;

nz_status nz_print_zoo(FILE *out, nz_error *error) {
    NZ_ENTRY_SCOPE;
    NZ_SCOPED(nz_string_list_free) nz_string_list families = {};
    NZ_TRY(nz_list_families(&families, error));
    fprintf(out, "Families (* marks a required parameter)\n");
    for (int i = 0; i < families.count; i++) {
        const nz_family *family;
        nz_error load_error;
        if (nz_find_family(families.items[i], &family, &load_error) != NZ_OK || !family) {
            fprintf(out, "  %-17s refused: %s\n", families.items[i], load_error.message);
            continue;
        }
        fprintf(out, "  %-17s %s%s", family->name, family->summary,
                nz_is_codec(family) ? " (block codec)" : "");
        if (family->parameter_count > 0)
            fprintf(out, "\n%21s", "");
        for (int p = 0; p < family->parameter_count; p++)
            fprintf(out, " %s%s", family->parameters[p].name,
                    family->parameters[p].fallback ? "" : "*");
        fprintf(out, "\n");
    }
    fprintf(out, "  %-17s the tensor as it is\n\nPresets\n", NZ_NO_FORMAT);
    for (const nz_preset *preset = nz_presets; preset->name; preset++)
        if (preset->summary)
            fprintf(out, "  %-17s %s\n", preset->name, preset->summary);
    fprintf(out, "\nA block codec takes only its own parameters and axis.\nEvery other format "
                 "takes rounding, random_bits and overflow. An element format also "
                 "takes\nscale, and with it block_size, tile_size, calibration, scale_rule, "
                 "tensor_scale,\nzero_point_order and nonfinite.\nAn experiment's accumulator is "
                 "an unscaled element format, exact, blas "
                 "or\ntensor_core:gpu=NAME.\nFor one format: numzoo formats block_fp:width=6\n");
    return NZ_OK;
}

nz_status nz_print_family(FILE *out, const char *name, nz_error *error) {
    NZ_ENTRY_SCOPE;
    const nz_family *family;
    NZ_TRY(nz_find_family(name, &family, error));
    if (!family)
        return nz_bad_input(error, "there is no family '%.80s'; `numzoo formats` lists them", name);
    fprintf(out, "%s: %s\n", family->name, family->summary);
    for (int i = 0; i < family->parameter_count; i++) {
        const nz_parameter *p = &family->parameters[i];
        NZ_SCOPED(nz_text_free) nz_text values = {};
        nz_write_allowed_values(&values, p);
        if (!p->fallback)
            nz_text_add(&values, "; required");
        else if (*p->fallback)
            nz_text_add(&values, "; %s by default", p->fallback);
        fprintf(out, "  %-20s %s\n%23s%s\n", p->name, p->help, "", nz_text_chars(&values));
    }
    fprintf(out, "For its range and values, give the required parameters: %s:key=value,...\n",
            name);
    return NZ_OK;
}

static void print_parameters(FILE *out, const nz_format *format) {
    for (int i = 0; i < format->family->parameter_count; i++) {
        const nz_parameter *parameter = &format->family->parameters[i];
        NZ_SCOPED(nz_text_free) nz_text value = {};
        nz_write_value(&value, parameter, &format->arguments[i]);
        fprintf(out, "  %-20s %-10s %s\n", parameter->name,
                format->arguments[i].count > 1 ? "[...]" : nz_text_chars(&value), parameter->help);
    }
}

static void print_bits(FILE *out, const nz_format *format) {
    const nz_traits *traits = &format->traits;
    const nz_block_rule *block = &format->block;
    fprintf(out, "code       %d bits", traits->width);
    for (int i = 0; i < NZ_COUNT(traits->fields) && traits->fields[i].name; i++)
        fprintf(out, "%s %s %d", i ? "," : ":", traits->fields[i].name, traits->fields[i].bits);
    int block_param_bits = nz_get_block_param_bits(format);
    double size = block->rank > 0;
    for (int i = 0; i < block->rank; i++)
        size *= fmax((double)block->sizes[i], 0);
    if (block_param_bits > 0 && size == 0)
        fprintf(out, "\nbits       %d a value, and %d a block", traits->width, block_param_bits);
    else
        fprintf(out, "\nbits       %g a value",
                traits->width + (block_param_bits ? block_param_bits / size : 0));
    fprintf(out, "%s\n", format->scaling.tensor_scale ? ", and 32 a tensor" : "");
}

static void print_codec(FILE *out, const nz_codec_traits *codec) {
    fprintf(out, "block      %d values in %d bits\n", codec->block_size, codec->block_bits);
    fprintf(out, "bits       %g a value\n", (double)codec->block_bits / codec->block_size);
    fprintf(out, "scales     %s\n", codec->searches ? "searched for" : "computed directly");
}

static nz_status print_values(FILE *out, const nz_format *format, nz_error *error) {
    NZ_SCOPED(nz_tensor_free) nz_tensor decoded = {};
    NZ_TRY(nz_format_values(format, &decoded, error));
    double *values = decoded.data;
    int count = 0;
    for (int i = 0; i < decoded.shape[0]; i++)
        if (isfinite(values[i]))
            values[count++] = values[i] + 0;
    gsl_sort(values, 1, (size_t)count);
    int column = fprintf(out, "values    ");
    for (int i = 0; i < count; i++) {
        if (i > 0 && values[i] == values[i - 1])
            continue;
        if (column > 80)
            column = fprintf(out, "\n          ") - 1;
        column += fprintf(out, " %s", nz_number_to_text(values[i]).chars);
    }
    fprintf(out, "\n");
    return NZ_OK;
}

nz_status nz_print_format(FILE *out, const nz_format *format, nz_error *error) {
    NZ_ENTRY_SCOPE;
    fprintf(out, "spec       %s\n", format->spec);
    if (!format->family)
        return NZ_OK;
    const nz_traits *traits = &format->traits;
    fprintf(out, "family     %s\n", format->family->summary);
    print_parameters(out, format);
    if (nz_is_codec(format->family)) {
        print_codec(out, &traits->codec);
        return NZ_OK;
    }
    print_bits(out, format);
    if (format->automatic >= 0) {
        fprintf(out, "range      chosen for each tensor; give %s to see the values\n",
                format->family->parameters[format->automatic].name);
        return NZ_OK;
    }
    fprintf(out, "range      %s to %s%s\n", nz_number_to_text(traits->lowest).chars,
            nz_number_to_text(traits->largest).chars,
            nz_get_block_param_bits(format) ? ", times the scale" : "");
    fprintf(out, "smallest   %s\n", nz_number_to_text(traits->smallest).chars);
    fprintf(out, "specials   zero %s, infinity %s, NaN %s\n", traits->has_zero ? "yes" : "no",
            traits->has_infinity ? "yes" : "no", traits->has_nan ? "yes" : "no");
    return traits->width <= MAX_LISTED_WIDTH ? print_values(out, format, error) : NZ_OK;
}
