/* The formats that a family's name stands for in `numzoo verify`. */
#include "base/text.h"
#include "oracle/oracle.h"
#include "oracle/verify.h"

#include <string.h>

constexpr int MAX_VALUES_PER_KEY = 32;

nz_status nz_add_verify_patterns(nz_format_list *list, const char *family,
                                 const char *const *patterns, nz_error *error) {
    for (; patterns && *patterns; patterns++) {
        NZ_SCOPED(nz_text_free) nz_text text = {};
        nz_text_add(&text, "%s%s%s", family, *family && **patterns ? ":" : "", *patterns);
        NZ_TRY(nz_check_text(&text, error));
        NZ_TRY(nz_format_list_add(list, text.chars, nullptr, error));
    }
    return NZ_OK;
}

static bool is_number(const nz_parameter *p) {
    return p->kind == NZ_INTEGER || p->kind == NZ_REAL || p->kind == NZ_SHIFT;
}

static bool takes_every_value(const nz_parameter *p) {
    return p->kind == NZ_INTEGER && (!p->fallback || strcmp(p->name, "width") == 0);
}

/* Both ends of a number's range, a point between them, and one on each side of its default. */
static void add_sample_values(nz_text *keys, const nz_parameter *p) {
    double default_value = p->least / 2 + p->most / 2;
    if (p->fallback && !nz_parse_double(p->fallback, &default_value))
        default_value = 0;
    const double delta = p->kind != NZ_REAL || default_value == 0 ? 1 : 0.3 * default_value;
    const double values[] = {p->least, p->most, 0.63 * p->least + 0.37 * p->most,
                             default_value - delta, default_value + delta};
    for (int i = 0; i < NZ_COUNT(values); i++) {
        double value = fmin(fmax(values[i], p->least), p->most);
        nz_text_add(keys, "%s%s", i ? "/" : "",
                    nz_number_to_text(p->kind == NZ_REAL ? value : rint(value)).chars);
    }
}

/* Every width and choice, the first values of each required integer, and some values of each other
 * number that is required or is `varied`. */
static nz_status add_plugin_pattern(nz_format_list *list, const nz_family *family,
                                    const nz_parameter *varied, nz_error *error) {
    NZ_SCOPED(nz_text_free) nz_text keys = {};
    for (int i = 0; i < family->parameter_count; i++) {
        const nz_parameter *p = &family->parameters[i];
        if (p->kind != NZ_CHOICE && !takes_every_value(p) && p != varied &&
            (p->fallback || !is_number(p)))
            continue;
        nz_text_add(&keys, "%s%s=", keys.length > 0 ? "," : "", p->name);
        if (takes_every_value(p))
            nz_text_add(&keys, "%.0f..%.0f", p->least,
                        fmin(p->most, p->least + MAX_VALUES_PER_KEY - 1));
        else if (is_number(p))
            add_sample_values(&keys, p);
        else
            for (const char *c = p->choices; *c; c++)
                nz_text_add(&keys, "%c", *c == '|' ? '/' : *c);
    }
    NZ_TRY(nz_check_text(&keys, error));
    return nz_add_verify_patterns(list, family->name, NZ_REF_CASES(nz_text_chars(&keys)), error);
}

/* The numbers that have defaults are varied one at a time. Their other values need not exist. */
static nz_status add_plugin_cases(nz_format_list *list, const nz_family *family, nz_error *error) {
    NZ_TRY(add_plugin_pattern(list, family, nullptr, error));
    for (int i = 0; i < family->parameter_count; i++) {
        const nz_parameter *p = &family->parameters[i];
        if (is_number(p) && p->fallback && !takes_every_value(p) &&
            add_plugin_pattern(list, family, p, error) == NZ_FAILED)
            return NZ_FAILED;
    }
    return NZ_OK;
}

/* If every format exceeds `max_width`, the narrowest are kept. */
static void drop_wider_formats(nz_format_list *list, int max_width) {
    int min_width = INT32_MAX;
    for (int64_t i = 0; i < list->count; i++)
        min_width = NZ_MIN(min_width, list->formats[i]->traits.width);
    int64_t kept_count = 0;
    for (int64_t i = 0; i < list->count; i++)
        if (list->formats[i]->traits.width <= NZ_MAX(max_width, min_width))
            list->formats[kept_count++] = list->formats[i];
        else
            nz_format_free(list->formats[i]);
    list->count = kept_count;
}

nz_status nz_list_family_formats(nz_format_list *list, const nz_family *family, int max_width,
                                 nz_error *error) {
    const nz_ref_family *reference = nz_oracle_find_reference(family);
    NZ_TRY(reference && reference->cases
               ? nz_add_verify_patterns(list, family->name, reference->cases, error)
               : add_plugin_cases(list, family, error));
    drop_wider_formats(list, max_width);
    return nz_add_verify_patterns(list, family->name, reference ? reference->wide_cases : nullptr,
                                  error);
}
