#include "format/spec.h"

#include "presets.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

constexpr int MAX_DEPTH = 4;

nz_status nz_split_item(char **rest, char separator, char **item, nz_error *error) {
    int depth = 0;
    char *end = *rest;
    for (; *end && (depth > 0 || *end != separator); end++) {
        if (*end == '"' || *end == '\'')
            end = strchr(end + 1, *end);
        else
            depth += (*end == '(' || *end == '[') - (*end == ')' || *end == ']');
        if (!end || depth < 0 || depth > MAX_DEPTH)
            break;
    }
    if (!end || depth != 0)
        return nz_bad_input(
            error, "the quotes or brackets of '%.80s' do not balance, or nest more than %d deep",
            *rest, MAX_DEPTH);
    char *next = *end ? end + 1 : nullptr;
    *end = '\0';
    *item = nz_trim_in_place(*rest);
    *rest = next;
    return NZ_OK;
}

static bool is_bracketed(const char *value) {
    return *value == '(' && value[strlen(value) - 1] == ')';
}

nz_status nz_check_inner_spec(const char *key, const char *value, nz_error *error) {
    if (strchr(value, ':') && !is_bracketed(value))
        return nz_bad_input(error, "a spec inside a spec goes in parentheses: %s=(NAME:...)", key);
    return NZ_OK;
}

char *nz_inner_spec_copy(const char *value) {
    size_t bracketed = is_bracketed(value);
    return strndup(value + bracketed, strlen(value) - 2 * bracketed);
}

static char *normalize_name(char *name) {
    for (char *c = name; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return nz_trim_in_place(name);
}

int nz_find_choice_index(const char *choices, const char *word) {
    return nz_find_matching_word(choices, word, NZ_MATCH_ALL);
}

bool nz_is_path(const char *value) {
    return *value == '"' || *value == '\'' ||
           nz_find_matching_word(".npy|.safetensors|.txt|.csv", value, NZ_MATCH_SUFFIX) >= 0;
}

static nz_spec_entry *find_pair(nz_spec *spec, const char *key) {
    for (int i = 0; i < spec->count; i++)
        if (strcmp(spec->pairs[i].key, key) == 0)
            return &spec->pairs[i];
    return nullptr;
}

nz_spec_entry *nz_spec_consume_key(nz_spec *spec, const char *key) {
    nz_spec_entry *pair = find_pair(spec, key);
    if (pair)
        pair->used = true;
    return pair;
}

static nz_status add_pair(char *text, bool is_preset, nz_spec *spec, nz_error *error) {
    char *value = text, *key = strsep(&value, "=");
    if (!value)
        return nz_bad_input(error, "expected key=value, not '%.80s'", text);
    const nz_spec_entry pair = {
        .key = normalize_name(key), .value = nz_trim_in_place(value), .inherited = is_preset};
    if (find_pair(spec, pair.key))
        return is_preset ? NZ_OK : nz_bad_input(error, "'%.80s' is given twice", pair.key);
    if (!*pair.value)
        return nz_bad_input(error, "'%.80s' has no value; expected key=value", pair.key);
    if (spec->count == (is_preset ? NZ_MAX_KEYS : NZ_MAX_KEYS / 2))
        return nz_bad_input(error, "a spec has at most %d keys", NZ_MAX_KEYS / 2);
    spec->pairs[spec->count++] = pair;
    return NZ_OK;
}

/* Replaces the spec's name with that of `text`, and adds its pairs. */
static nz_status add_text(const char *text, bool is_preset, nz_spec *spec, nz_error *error) {
    char *rest = nz_add_string(&spec->texts, "%s", text), *item;
    if (spec->texts.failed)
        return nz_out_of_memory(error);
    spec->name = normalize_name(strsep(&rest, ":"));
    if (!*spec->name || strpbrk(spec->name, "=,"))
        return nz_bad_input(error, "a spec is NAME or NAME:key=value,key=value; where several "
                                   "formats work, a list is NAME/NAME");
    while (rest) {
        NZ_TRY(nz_split_item(&rest, ',', &item, error));
        if (*item)
            NZ_TRY(add_pair(item, is_preset, spec, error));
    }
    return NZ_OK;
}

nz_status nz_spec_read(const char *text, nz_spec *spec, nz_error *error) {
    return add_text(text, false, spec, error);
}

void nz_spec_free(nz_spec *spec) {
    nz_string_list_free(&spec->texts);
}

static const nz_preset *find_preset(const char *name) {
    for (const nz_preset *preset = nz_presets; preset->name; preset++)
        if (strcasecmp(preset->name, name) == 0 || nz_find_choice_index(preset->aliases, name) >= 0)
            return preset;
    return nullptr;
}

const char *nz_preset_name(const char *name) {
    const nz_preset *preset = find_preset(name);
    char expanded[NZ_EXPANDED_SPEC_SIZE];
    return preset ? preset->name : nz_expand_parametric_preset(name, expanded) ? name : nullptr;
}

nz_status nz_spec_apply_presets(nz_spec *spec, nz_error *error) {
    char expanded[NZ_EXPANDED_SPEC_SIZE];
    for (const nz_preset *preset;
         (preset = find_preset(spec->name)) || nz_expand_parametric_preset(spec->name, expanded);) {
        NZ_TRY(add_text(preset ? preset->spec : expanded, true, spec, error));
        spec->overflows |= preset && preset->overflows;
    }
    return NZ_OK;
}
