/* Expands specs with ranges and lists into several formats. */
#include "base/memory.h"
#include "base/scope.h"
#include "format/build.h"
#include "format/spec.h"
#include "presets.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

constexpr int MAX_FORMATS = 100'000;

/* Fails if `list` is incomplete, or too long when each item is combined with `factor` others. */
static nz_status check_expansion(const nz_string_list *list, int64_t factor, nz_error *error) {
    if (list->count * factor > MAX_FORMATS)
        return nz_bad_input(error, "it expands to more than %d formats", MAX_FORMATS);
    return list->failed ? nz_out_of_memory(error) : NZ_OK;
}

static bool read_range(const char *text, int64_t *first, int64_t *last) {
    char *dots, *end;
    *first = strtoll(text, &dots, 10);
    if (dots == text)
        return false;
    dots += strspn(dots, " ");
    if (strncmp(dots, "..", 2) != 0)
        return false;
    *last = strtoll(dots + 2, &end, 10);
    return end != dots + 2 && *end == '\0' && *last < INT64_MAX;
}

static nz_status expand_spec(const char *pattern, nz_string_list *specs, nz_error *error);

/* NOLINTNEXTLINE(misc-no-recursion): the spec parser bounds the nesting depth */
static nz_status expand_item(char *item, nz_string_list *values, nz_error *error) {
    size_t length = strlen(item);
    int64_t first, last;
    if (*item == '(' && item[length - 1] == ')') {
        NZ_SCOPED(nz_string_list_free) nz_string_list inner = {};
        item[length - 1] = '\0';
        NZ_TRY(expand_spec(item + 1, &inner, error));
        for (int64_t i = 0; i < inner.count; i++)
            nz_add_string(values, "(%s)", inner.items[i]);
    } else if (read_range(item, &first, &last)) {
        if (first > last)
            return nz_bad_input(error, "the range %.40s is empty; expected the lower bound first",
                                item);
        for (; first <= last && check_expansion(values, 1, nullptr) == NZ_OK; first++)
            nz_add_string(values, "%" PRId64, first);
    } else {
        nz_add_string(values, "%s", item);
    }
    return check_expansion(values, 1, error);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static nz_status expand_value(char *value, nz_string_list *values, nz_error *error) {
    const bool is_bare_path = nz_is_path(value) && *value != '"' && *value != '\'';
    for (char *item; value;) {
        NZ_TRY(nz_split_item(&value, is_bare_path ? '\0' : '/', &item, error));
        NZ_TRY(expand_item(item, values, error));
    }
    return NZ_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static nz_status expand_spec(const char *pattern, nz_string_list *specs, nz_error *error) {
    NZ_SCOPED(nz_spec_free) nz_spec spec = {};
    NZ_TRY(nz_spec_read(pattern, &spec, error));
    NZ_TRY(expand_value(spec.name, specs, error));
    for (int key = 0; key < spec.count; key++) {
        NZ_SCOPED(nz_string_list_free) nz_string_list values = {}, prefixes = *specs;
        *specs = (nz_string_list){};
        NZ_TRY(expand_value(spec.pairs[key].value, &values, error));
        NZ_TRY(check_expansion(&prefixes, values.count, error));
        for (int64_t i = 0; i < prefixes.count * values.count; i++)
            nz_add_string(specs, "%s%c%s=%s", prefixes.items[i / values.count], key ? ',' : ':',
                          spec.pairs[key].key, values.items[i % values.count]);
    }
    return check_expansion(specs, 1, error);
}

void nz_record_skipped(nz_skipped *skipped, const nz_error *error) {
    if (error && skipped->count < NZ_COUNT(skipped->reasons))
        skipped->reasons[skipped->count] = *error;
    skipped->count++;
}

nz_status nz_for_each_spec(const char *kind, const char *pattern, const char *directory,
                           nz_spec_visitor *visit, void *context, nz_skipped *skipped,
                           nz_error *error) {
    NZ_SCOPED(nz_string_list_free) nz_string_list specs = {};
    NZ_TRY(nz_add_error_context(expand_spec(pattern, &specs, error), error, "%s '%.120s'", kind,
                                pattern));
    int64_t invalid_count = 0;
    for (int64_t i = 0; i < specs.count; i++) {
        bool impossible = false;
        nz_status status = visit(context, specs.items[i], directory, &impossible, error);
        if (status != NZ_OK && (!impossible || ++invalid_count == specs.count))
            return status;
        if (status != NZ_OK)
            nz_record_skipped(skipped, error);
    }
    return NZ_OK;
}

static nz_status add_format(void *context, const char *spec, const char *directory,
                            bool *impossible, nz_error *error) {
    nz_format_list *list = context;
    if (!nz_grow_array(&list->formats, list->count, sizeof(nz_format *)))
        return nz_out_of_memory(error);
    NZ_TRY(nz_format_build(spec, directory, &list->formats[list->count], impossible, error));
    list->count++;
    return NZ_OK;
}

nz_status nz_format_list_add(nz_format_list *list, const char *pattern, const char *directory,
                             nz_error *error) {
    NZ_ENTRY_SCOPE;
    return nz_for_each_spec("format", pattern, directory, add_format, list, &list->skipped, error);
}

nz_status nz_format_list_add_default_zoo(nz_format_list *list, nz_error *error) {
    NZ_ENTRY_SCOPE;
    for (const char *const *pattern = nz_default_zoo; *pattern; pattern++)
        NZ_TRY(nz_format_list_add(list, *pattern, nullptr, error));
    return NZ_OK;
}

void nz_format_list_free(nz_format_list *list) {
    for (int64_t i = 0; i < list->count; i++)
        nz_format_free(list->formats[i]);
    free(list->formats);
    *list = (nz_format_list){};
}
