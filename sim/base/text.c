#include "base/text.h"

#include "base/memory.h"

#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void nz_text_add(nz_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t added = (size_t)vsnprintf(nullptr, 0, format, arguments);
    va_end(arguments);
    if (text->length + added >= text->capacity) {
        size_t capacity = 2 * (text->length + added) + 64;
        char *chars = realloc(text->chars, capacity);
        if (!chars) {
            text->failed = true;
            return;
        }
        text->chars = chars;
        text->capacity = capacity;
    }
    va_start(arguments, format);
    vsnprintf(text->chars + text->length, added + 1, format, arguments);
    va_end(arguments);
    text->length += added;
}

void nz_text_add_item(nz_text *text, const char *item) {
    nz_text_add(text, "%s%s", text->length ? ", " : "", item);
}

void nz_text_add_text(nz_text *text, const nz_text *part) {
    nz_text_add(text, "%s", nz_text_chars(part));
    text->failed |= part->failed;
}

nz_status nz_check_text(const nz_text *text, nz_error *error) {
    return text->failed ? nz_out_of_memory(error) : NZ_OK;
}

const char *nz_text_chars(const nz_text *text) {
    return text->chars ? text->chars : "";
}

char *nz_text_take(nz_text *text) {
    char *chars = text->failed ? nullptr : strdup(nz_text_chars(text));
    nz_text_free(text);
    return chars;
}

void nz_text_free(nz_text *text) {
    free(text->chars);
    *text = (nz_text){};
}

char *nz_add_string(nz_string_list *list, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    bool is_added = nz_grow_array(&list->items, list->count, sizeof *list->items) &&
                    vasprintf(&list->items[list->count], format, arguments) >= 0;
    va_end(arguments);
    list->failed |= !is_added;
    return is_added ? list->items[list->count++] : "";
}

void nz_string_list_free(nz_string_list *list) {
    for (int64_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (nz_string_list){};
}

nz_path nz_format_path(const char *format, ...) {
    nz_path path;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path.chars, sizeof path.chars, format, arguments);
    va_end(arguments);
    return path;
}

char *nz_trim_in_place(char *text) {
    for (size_t end = strlen(text); end > 0 && isspace((unsigned char)text[end - 1]);)
        text[--end] = '\0';
    return text + strspn(text, " \t\n\v\f\r");
}

int nz_find_matching_word(const char *words, const char *text, nz_match_kind kind) {
    const size_t text_length = strlen(text);
    for (int index = 0; *words; index++) {
        size_t length = strcspn(words, "|");
        size_t offset = kind == NZ_MATCH_SUFFIX ? text_length - NZ_MIN(length, text_length) : 0;
        for (; offset + length <= text_length && (kind != NZ_MATCH_ALL || length == text_length);
             offset++)
            if (tolower((unsigned char)text[offset]) == tolower((unsigned char)*words) &&
                strncasecmp(text + offset, words, length) == 0)
                return index;
        words += length + (words[length] == '|');
    }
    return -1;
}

nz_number_text nz_number_to_text(double value) {
    nz_number_text text;
    /* Starting at 15 digits keeps integers out of exponent notation. */
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text.chars, sizeof text.chars, "%.*g", digits, isnan(value) ? fabs(value) : value);
        if (strtod(text.chars, nullptr) == value)
            break;
    }
    return text;
}

bool nz_parse_double(const char *chars, double *value) {
    char *end;
    *value = strtod(chars, &end);
    return end != chars && *end == '\0';
}

constexpr int MAX_NAME_LENGTH = 63;
constexpr int MAX_LIST_LENGTH = 400;

/* Levenshtein distance, ignoring case. */
static int compute_edit_distance(const char *a, const char *b) {
    int row[MAX_NAME_LENGTH + 1];
    int length = (int)strnlen(b, MAX_NAME_LENGTH);
    for (int j = 0; j <= length; j++)
        row[j] = j;
    for (int i = 0; a[i] && i < MAX_NAME_LENGTH; i++) {
        int diagonal = row[0]++;
        for (int j = 1; j <= length; j++) {
            int replaced =
                diagonal + (tolower((unsigned char)a[i]) != tolower((unsigned char)b[j - 1]));
            diagonal = row[j];
            row[j] = NZ_MIN(replaced, NZ_MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

nz_status nz_reject_unknown_name(nz_error *error, const char *kind, const char *name,
                                 const char *const *allowed, int count) {
    NZ_SCOPED(nz_text_free) nz_text list = {}, hint = {};
    const char *nearest = nullptr;
    int min_distance = (int)strnlen(name, MAX_NAME_LENGTH) / 3 + 2;
    for (int i = 0; i < count; i++) {
        if (list.length < MAX_LIST_LENGTH)
            nz_text_add_item(&list, allowed[i]);
        else if (i == count - 1)
            nz_text_add_item(&list, "...");
        int distance = compute_edit_distance(name, allowed[i]);
        if (distance < min_distance) {
            min_distance = distance;
            nearest = allowed[i];
        }
    }
    if (nearest)
        nz_text_add(&hint, "; did you mean '%s'?", nearest);
    return nz_bad_input(error, "unknown %s '%.80s'%s (allowed: %s)", kind, name,
                        nz_text_chars(&hint), count ? nz_text_chars(&list) : "none");
}
