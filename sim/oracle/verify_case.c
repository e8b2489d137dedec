#include "base/memory.h"
#include "base/text.h"
#include "format/spec.h"
#include "oracle/checks.h"

#include <stdlib.h>
#include <string.h>

nz_status nz_add_format_with_keys(nz_format_list *list, const nz_format *format, const char *keys,
                                  nz_error *error) {
    NZ_SCOPED(nz_text_free) nz_text text = {};
    /* A label truncates a long list. The canonical spec has the complete list, and ends with the
     * rounding keys. */
    if (strstr(format->label, NZ_TRUNCATION_MARK) && !strstr(format->label, "rounding="))
        nz_text_add(&text, "%.*s,%s", (int)(strstr(format->spec, ",rounding=") - format->spec),
                    format->spec, keys);
    else
        nz_text_add(&text, "%s%c%s", format->label, strchr(format->label, ':') ? ',' : ':', keys);
    NZ_TRY(nz_check_text(&text, error));
    return nz_format_list_add(list, text.chars, nullptr, error);
}

static nz_status add_modes(const nz_format *format, nz_format_list *modes, nz_error *error) {
    if (!strstr(format->label, "rounding=") && !nz_is_codec(format->family))
        return nz_add_format_with_keys(
            modes, format, "rounding=nearest_even/nearest_away/toward_zero/up/down/odd/stochastic",
            error);
    bool is_truncated = strstr(format->label, NZ_TRUNCATION_MARK);
    return nz_format_list_add(modes, is_truncated ? format->spec : format->label, nullptr, error);
}

static nz_status resolve_modes(nz_verify_case *test_case, nz_error *error) {
    nz_format **modes = test_case->modes.formats, *first = modes[0];
    nz_argument choice = {.number = first->arguments[first->automatic].number};
    NZ_SCOPED(nz_malloc_cleanup) double *entries = nullptr;
    if (first->family->parameters[first->automatic].kind == NZ_ENTRIES) {
        choice.count = nz_ref_power_of_two(first->traits.width);
        choice.list = entries = calloc((size_t)choice.count, sizeof(double));
        if (!entries)
            return nz_out_of_memory(error);
        for (int64_t i = 0; i < choice.count; i++)
            entries[i] = 8 * nz_random_uniform(&test_case->random) - 3;
    }
    for (int m = 0; m < test_case->modes.count; m++) {
        nz_format *resolved;
        NZ_TRY(nz_format_resolve_auto(modes[m], choice, &resolved, error));
        nz_format_free(modes[m]);
        modes[m] = resolved;
    }
    return NZ_OK;
}

nz_status nz_verify_case_open(const nz_format *format, bool resolve_auto, nz_random random,
                              nz_verify_case *test_case, nz_error *error) {
    *test_case = (nz_verify_case){.random = random};
    NZ_TRY(nz_check_memory_reserve(error));
    NZ_TRY(add_modes(format, &test_case->modes, error));
    if (format->automatic >= 0 && resolve_auto)
        NZ_TRY(resolve_modes(test_case, error));
    format = test_case->format = test_case->modes.formats[0];
    return format->automatic >= 0 ? NZ_OK : nz_oracle_open(format, &test_case->oracle, error);
}

void nz_verify_case_close(nz_verify_case *test_case) {
    nz_oracle_close(&test_case->oracle);
    nz_format_list_free(&test_case->modes);
}

int nz_get_min_rank(const nz_format *format) {
    const nz_block_rule *rule = &format->block;
    int for_axis = !rule->has_axis ? 1 : rule->axis < 0 ? -rule->axis : rule->axis + 1;
    return NZ_MAX(for_axis, rule->kind == NZ_BLOCK_TILE ? rule->rank : 1);
}
