/* Which groups of formats `numzoo verify` checks, and its report. */
#include "oracle/verify.h"

#include "base/scope.h"
#include "format/registry.h"
#include "format/spec.h"
#include "oracle/checks.h"
#include "presets.h"

constexpr int DEFAULT_MAX_WIDTH = 16;
constexpr int MAX_WIDTH = 20;
constexpr int TENSORS_PER_GROUP = 64;

typedef struct {
    nz_verify_options options;
    FILE *report;
} verify_run;

static void free_group(nz_verify_group *group) {
    nz_format_list_free(&group->list);
}

static nz_status verify_group(const verify_run *r, nz_verify_group *group, nz_error *error) {
    group->tensor_count = TENSORS_PER_GROUP;
    nz_status status = nz_check_group(group, &r->options, error);
    NZ_TRY(nz_check_interrupt(error));
    if (status == NZ_OK)
        fprintf(r->report, "%-20s ok  %5lld %s %11lld results\n", group->name,
                (long long)group->format_count, group->format_count == 1 ? "format, " : "formats,",
                (long long)group->result_count);
    else if (status == NZ_FAILED)
        fprintf(r->report, "%-20s FAILED\n", group->name);
    fflush(r->report);
    return status;
}

/* Does nothing without the option `exhaustive`, and skips the formats that it does not support. */
static nz_status verify_exhaustively(const verify_run *r, const nz_format_list *list,
                                     nz_error *error) {
    for (int64_t i = 0; r->options.exhaustive && i < list->count; i++) {
        if (nz_check_exhaustive_support(list->formats[i], nullptr) != NZ_OK)
            continue;
        NZ_SCOPED(nz_verify_case_close) nz_verify_case test_case = {};
        nz_random random = {.seed = r->options.seed};
        NZ_TRY(nz_verify_case_open(list->formats[i], true, random, &test_case, error));
        nz_status status = nz_check_exhaustive(&test_case, error);
        NZ_TRY(nz_check_interrupt(error));
        fprintf(r->report, "%-20s %s all 2^32 binary32 inputs, in %d mode%s\n",
                list->formats[i]->label, status == NZ_OK ? "ok " : "FAILED on",
                (int)test_case.modes.count, test_case.modes.count == 1 ? "" : "s");
        fflush(r->report);
        NZ_TRY(status);
    }
    return NZ_OK;
}

static nz_status verify_family(const verify_run *r, const nz_family *family, nz_error *error) {
    NZ_SCOPED(free_group) nz_verify_group group = {family->name, .is_varied = true};
    NZ_TRY(nz_list_family_formats(&group.list, family, r->options.max_width, error));
    return verify_group(r, &group, error);
}

static nz_status verify_zoo(const verify_run *r, nz_error *error) {
    NZ_SCOPED(nz_string_list_free) nz_string_list families = {};
    NZ_TRY(nz_list_families(&families, error));
    for (int i = 0; i < families.count; i++) {
        const nz_family *family;
        nz_error cause;
        NZ_TRY(nz_find_family(families.items[i], &family, error));
        nz_status status = family ? verify_family(r, family, &cause) : NZ_OK;
        /* A user's plugin may need keys that only its user can give. */
        if (status == NZ_BAD_INPUT && !nz_ref_find(family->name))
            fprintf(r->report, "%-20s not checked: %s\n", family->name, cause.message);
        else if (status != NZ_OK)
            return nz_failed(error, "%s", cause.message);
    }
    NZ_SCOPED(free_group)
    nz_verify_group presets = {"presets", .is_varied = true}, scaled = {.name = "scaling"},
                    large = {"large tensors", .has_large_tensor = true};
    for (const nz_preset *preset = nz_presets; preset->name; preset++)
        NZ_TRY(nz_format_list_add(&presets.list, preset->name, nullptr, error));
    NZ_TRY(nz_add_verify_patterns(&scaled.list, "", nz_ref_scaled_cases, error));
    NZ_TRY(nz_add_verify_patterns(&large.list, "", nz_ref_large_cases, error));
    NZ_TRY(verify_group(r, &presets, error));
    NZ_TRY(verify_group(r, &scaled, error));
    NZ_TRY(verify_group(r, &large, error));
    return verify_exhaustively(r, &presets.list, error);
}

static nz_status verify_spec(const verify_run *r, const char *text, nz_error *error) {
    NZ_SCOPED(nz_spec_free) nz_spec spec = {};
    NZ_TRY(nz_add_error_context(nz_spec_read(text, &spec, error), error, "format '%.120s'", text));
    const nz_family *family = nullptr;
    if (spec.count == 0)
        NZ_TRY(nz_find_family(spec.name, &family, error));
    NZ_SCOPED(free_group) nz_verify_group group = {.name = text};
    if (!family || r->options.exhaustive)
        NZ_TRY(nz_format_list_add(&group.list, text, nullptr, error));
    for (int64_t i = 0; i < group.list.count; i++) {
        const nz_format *format = group.list.formats[i];
        if (nz_format_is_none(format))
            return nz_bad_input(error,
                                "format '%s' has nothing to verify: expected one that rounds",
                                format->label);
        if (r->options.exhaustive)
            NZ_TRY(nz_check_exhaustive_support(format, error));
    }
    group.has_large_tensor = group.list.count == 1;
    NZ_TRY(family ? verify_family(r, family, error) : verify_group(r, &group, error));
    return verify_exhaustively(r, &group.list, error);
}

nz_status nz_verify(const char *spec, const nz_verify_options *options, FILE *report,
                    nz_error *error) {
    NZ_ENTRY_SCOPE;
    verify_run r = {options ? *options : (nz_verify_options){}, report};
    if (r.options.max_width < 0 || r.options.max_width > MAX_WIDTH)
        return nz_bad_input(error, "max_width=%d: expected 1 to %d", r.options.max_width,
                            MAX_WIDTH);
    if (r.options.max_width == 0)
        r.options.max_width = DEFAULT_MAX_WIDTH;
    if (!mpfr_buildopt_tls_p())
        return nz_failed(error,
                         "MPFR %s is not thread-safe: expected a build with --enable-thread-safe",
                         mpfr_get_version());
    return spec ? verify_spec(&r, spec, error) : verify_zoo(&r, error);
}
