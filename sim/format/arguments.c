#include "format/arguments.h"

#include "base/scope.h"
#include "format/number_file.h"
#include "numzoo/files.h"
#include "tensor/copy.h"
#include "tensor/tensor.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

constexpr int MAX_LIST_LENGTH = 1 << 20;

void nz_write_allowed_values(nz_text *text, const nz_parameter *parameter) {
    if (parameter->kind == NZ_CHOICE) {
        for (const char *c = parameter->choices; *c; c++)
            nz_text_add(text, *c == '|' ? ", " : "%c", *c);
        return;
    }
    static const char *const kinds[] = {[NZ_INTEGER] = "an integer",
                                        [NZ_REAL] = "a number",
                                        [NZ_SHIFT] = "auto, or an integer",
                                        [NZ_LIST] = "a number, [list] or file of numbers",
                                        [NZ_ENTRIES] = "auto, or a [list] or file of numbers"};
    nz_text_add(text, "%s from %.7g to %.7g", kinds[parameter->kind], parameter->least,
                parameter->most);
}

static nz_status reject_value(const nz_parameter *parameter, const char *text, nz_error *error) {
    NZ_SCOPED(nz_text_free) nz_text allowed = {};
    nz_write_allowed_values(&allowed, parameter);
    bool is_pattern = !nz_is_path(text) && (strstr(text, "..") || strchr(text, '/'));
    return nz_bad_input(
        error, "%s cannot be '%.80s' (allowed: %s)%s", parameter->name, text,
        nz_text_chars(&allowed),
        is_pattern ? "; a list, or a range of integers, works only where several formats do" : "");
}

static nz_status read_tensor_file(const char *path, nz_argument *argument, nz_error *error) {
    NZ_SCOPED(nz_tensor_free) nz_tensor stored = {}, dense = {};
    NZ_TRY(nz_tensor_load(path, nullptr, &stored, error));
    argument->count = nz_tensor_count(&stored);
    argument->floating = !nz_is_integer(stored.type);
    if (argument->count > MAX_LIST_LENGTH)
        return NZ_OK; /* the caller refuses it */
    NZ_TRY(nz_make_dense_copy(&stored, &dense, error));
    argument->list = calloc((size_t)(argument->count + 1), sizeof(double));
    if (!argument->list)
        return nz_out_of_memory(error);
    for (int64_t i = 0; i < argument->count; i++)
        argument->list[i] = nz_dense_at(&dense, i);
    return NZ_OK;
}

static nz_path resolve_path(const char *directory, const char *text) {
    const int quote_length = *text == '"' || *text == '\'';
    const bool is_relative = directory && text[quote_length] != '/';
    return nz_format_path("%s%s%.*s", is_relative ? directory : "", is_relative ? "/" : "",
                          (int)strlen(text) - 2 * quote_length, text + quote_length);
}

/* NOLINTNEXTLINE(misc-no-recursion): the spec parser bounds the nesting depth */
nz_status nz_for_each_spec_file(const char *text, const char *directory, nz_file_visitor *visit,
                                void *context, nz_error *error) {
    NZ_SCOPED(nz_spec_free) nz_spec spec = {};
    NZ_TRY(nz_spec_read(text, &spec, error));
    for (int i = 0; i < spec.count; i++) {
        char *value = spec.pairs[i].value;
        if (*value == '(') {
            value[strlen(value) - 1] = '\0';
            NZ_TRY(nz_for_each_spec_file(value + 1, directory, visit, context, error));
        } else if (nz_is_path(value)) {
            NZ_TRY(visit(context, resolve_path(directory, value).chars, error));
        }
    }
    return NZ_OK;
}

static nz_status check_not_output(void *output, const char *path, nz_error *error) {
    return nz_check_output(output, path, error);
}

nz_status nz_spec_check_output(const char *text, const char *output, nz_error *error) {
    NZ_ENTRY_SCOPE;
    return nz_for_each_spec_file(text, nullptr, check_not_output, (void *)output, error);
}

static nz_status read_file(const nz_spec *spec, const nz_parameter *parameter, const char *text,
                           nz_argument *argument, nz_error *error) {
    const nz_path path = resolve_path(spec->directory, text);
    if (nz_find_matching_word(".txt|.csv", path.chars, NZ_MATCH_SUFFIX) >= 0)
        return nz_read_number_file(path.chars, parameter->kind == NZ_ENTRIES, argument, error);
    return read_tensor_file(path.chars, argument, error);
}

static nz_status read_list(const nz_spec *spec, const nz_parameter *parameter, const char *text,
                           nz_argument *argument, nz_error *error) {
    size_t length = strlen(text), bracketed = *text == '[' && text[length - 1] == ']';
    nz_status status =
        nz_is_path(text)
            ? read_file(spec, parameter, text, argument, error)
            : nz_parse_number_list(text + bracketed, length - 2 * bracketed, argument, error);
    if (status != NZ_OK)
        return nz_add_error_context(status, error, "%s", parameter->name);
    if (argument->count < 1 || argument->count > MAX_LIST_LENGTH)
        return nz_bad_input(error, "%s must hold 1 to %d numbers, not %lld", parameter->name,
                            MAX_LIST_LENGTH, (long long)argument->count);
    for (int64_t i = 0; i < argument->count; i++)
        if (!(argument->list[i] >= parameter->least && argument->list[i] <= parameter->most))
            return reject_value(parameter, nz_number_to_text(argument->list[i]).chars, error);
    argument->number = argument->list[0];
    return NZ_OK;
}

nz_status nz_read_value(const nz_spec *spec, const nz_parameter *parameter, const char *text,
                        nz_argument *argument, nz_error *error) {
    nz_parameter_kind kind = parameter->kind;
    argument->automatic = (kind == NZ_SHIFT || kind == NZ_ENTRIES) && strcasecmp(text, "auto") == 0;
    if (argument->automatic)
        return NZ_OK;
    if (kind == NZ_LIST || kind == NZ_ENTRIES)
        return read_list(spec, parameter, text, argument, error);
    if (kind == NZ_CHOICE) {
        int index = nz_find_choice_index(parameter->choices, text);
        if (index < 0 && strcmp(parameter->choices, NZ_FLAG) == 0)
            index = NZ_MAX(nz_find_choice_index("0|1", text), nz_find_choice_index("no|yes", text));
        argument->number = index;
        return index < 0 ? reject_value(parameter, text, error) : NZ_OK;
    }
    if (!nz_parse_double(text, &argument->number) || !isfinite(argument->number) ||
        (kind != NZ_REAL && argument->number != floor(argument->number)))
        return reject_value(parameter, text, error);
    argument->number += 0; /* converts -0 to +0 */
    if (argument->number >= parameter->least && argument->number <= parameter->most)
        return NZ_OK;
    *spec->impossible = true;
    return reject_value(parameter, text, error);
}

nz_status nz_consume_argument(nz_spec *spec, const nz_parameter *parameter, nz_argument *argument,
                              nz_error *error) {
    const nz_spec_entry *pair = nz_spec_consume_key(spec, parameter->name);
    const char *text = pair ? pair->value : parameter->fallback;
    *argument = (nz_argument){.given = pair != nullptr};
    if (!text) {
        NZ_SCOPED(nz_text_free) nz_text allowed = {};
        nz_write_allowed_values(&allowed, parameter);
        return nz_bad_input(error, "%s is required (%s)", parameter->name, nz_text_chars(&allowed));
    }
    return *text ? nz_read_value(spec, parameter, text, argument, error) : NZ_OK;
}

void nz_write_value(nz_text *text, const nz_parameter *parameter, const nz_argument *argument) {
    if (argument->automatic) {
        nz_text_add(text, "auto");
    } else if (parameter->kind == NZ_CHOICE) {
        const char *choice = parameter->choices;
        for (int i = 0; i < (int)argument->number; i++)
            choice += strcspn(choice, "|") + 1;
        nz_text_add(text, "%.*s", (int)strcspn(choice, "|"), choice);
    } else if (argument->count > 1) {
        for (int64_t i = 0; i < argument->count; i++)
            nz_text_add(text, "%c%s", i ? ',' : '[', nz_number_to_text(argument->list[i]).chars);
        nz_text_add(text, "]");
    } else {
        nz_text_add(text, "%s",
                    nz_number_to_text(argument->list ? argument->list[0] : argument->number).chars);
    }
}
