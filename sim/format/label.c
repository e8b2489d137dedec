/* The short form of a spec, for tables. */
#include "format/spec.h"

#include <ctype.h>
#include <string.h>
#include <xxhash.h>

constexpr int MAX_LIST_LENGTH = 60;

/* Converts to lower case and removes spaces. A space that separates list items becomes a comma. */
static void normalize_value(const char *value, nz_text *normalized) {
    bool in_list = false;
    char last = '=';
    for (const char *c = value; *c; c++) {
        in_list = *c == '[' || (in_list && *c != ']');
        if (!isspace((unsigned char)*c))
            last = (char)tolower((unsigned char)*c);
        else if (in_list && !strchr("[,", last) && !strchr(",] \t\r\n", c[1]))
            last = ',';
        else
            continue;
        nz_text_add(normalized, "%c", last);
    }
}

/* A long list is truncated and ends in a hash, so that lists with a common prefix stay distinct. */
static void add_value(nz_text *label, const char *value) {
    NZ_SCOPED(nz_text_free) nz_text normalized = {};
    normalize_value(value, &normalized);
    label->failed |= normalized.failed;
    const char *text = nz_text_chars(&normalized);
    const char *cut = *text == '[' && normalized.length > MAX_LIST_LENGTH
                          ? strchr(text + MAX_LIST_LENGTH / 2, ',')
                          : nullptr;
    if (cut)
        nz_text_add(label, "%.*s" NZ_TRUNCATION_MARK "%06x]", (int)(cut - text), text,
                    XXH32(text, normalized.length, 0) >> 8);
    else
        nz_text_add(label, "%s", text);
}

char *nz_spec_label(const nz_spec *spec) {
    nz_text label = {};
    nz_text_add(&label, "%s", spec->name);
    for (int i = 0; i < spec->count; i++) {
        const char *value = spec->pairs[i].value;
        nz_text_add(&label, "%c%s=", i ? ',' : ':', spec->pairs[i].key);
        if (nz_is_path(value))
            nz_text_add(&label, "%s", value);
        else
            add_value(&label, value);
    }
    return nz_text_take(&label);
}
