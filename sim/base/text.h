/* Building strings, and matching names. */
#ifndef NZ_BASE_TEXT_H
#define NZ_BASE_TEXT_H

#include "base/error.h"

#include <limits.h>

/* A growable string; zero-initialise it. nz_check_text and nz_text_take report any allocation
 * failure. */
typedef struct {
    char *chars;
    size_t length, capacity;
    bool failed;
} nz_text;

void nz_text_add(nz_text *text, const char *format, ...) NZ_PRINTF(2, 3);

/* Adds `item`, after ", " unless it is the first. */
void nz_text_add_item(nz_text *text, const char *item);

/* Adds `part`, or its allocation failure. */
void nz_text_add_text(nz_text *text, const nz_text *part);

/* Fails if an allocation failed, which leaves the string incomplete. */
nz_status nz_check_text(const nz_text *text, nz_error *error);
const char *nz_text_chars(const nz_text *text);

/* Transfers ownership of the string, to be freed with free(). nullptr if an allocation failed. */
char *nz_text_take(nz_text *text);
void nz_text_free(nz_text *text);

/* A list that owns its strings; zero-initialise it. */
typedef struct {
    char **items;
    int64_t count;
    bool failed; /* an allocation failed, so an item is missing */
} nz_string_list;

/* Appends a string and returns it. If memory runs out, it sets `failed` and returns "". */
char *nz_add_string(nz_string_list *list, const char *format, ...) NZ_PRINTF(2, 3);
void nz_string_list_free(nz_string_list *list);

/* A truncated path is still too long for any system call, which fails with ENAMETOOLONG. */
typedef struct {
    char chars[PATH_MAX + 1];
} nz_path;
nz_path nz_format_path(const char *format, ...) NZ_PRINTF(1, 2);

/* Removes the white space around `text` in place, and returns its new start. */
char *nz_trim_in_place(char *text);

/* The index of the first word of "a|b|c" that matches `text`, ignoring ASCII case; or -1. */
typedef enum { NZ_MATCH_ALL, NZ_MATCH_SUFFIX, NZ_MATCH_SUBSTRING } nz_match_kind;
int nz_find_matching_word(const char *words, const char *text, nz_match_kind kind);

/* The shortest decimal that reads back as the same number. */
typedef struct {
    char chars[32];
} nz_number_text;
nz_number_text nz_number_to_text(double value);

/* Parses all of `chars` as a number. */
bool nz_parse_double(const char *chars, double *value);

/* Refuses an unknown name: "unknown KIND 'NAME'; did you mean 'X'? (allowed: ...)". */
nz_status nz_reject_unknown_name(nz_error *error, const char *kind, const char *name,
                                 const char *const *allowed, int count);

#endif
