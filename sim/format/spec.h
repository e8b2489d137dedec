/* The syntax of a spec: a name, and keys with values. */
#ifndef NZ_FORMAT_SPEC_H
#define NZ_FORMAT_SPEC_H

#include "base/text.h"
#include "numzoo/format.h"

constexpr int NZ_MAX_KEYS = 48;

typedef struct {
    char *key;      /* in lower case */
    char *value;    /* trimmed, with its quotes or brackets */
    bool inherited; /* from a preset, so it may go unused */
    bool used;
} nz_spec_entry;

typedef struct {
    char *name; /* in lower case */
    nz_spec_entry pairs[NZ_MAX_KEYS];
    int count;
    bool overflows;        /* its preset's default is overflow=special */
    const char *directory; /* the base directory of relative paths, or nullptr */
    bool *impossible;      /* set when a failure is an invalid parameter combination */
    nz_string_list texts;  /* the spec and its presets, split in place into the strings above */
} nz_spec;

nz_status nz_spec_read(const char *text, nz_spec *spec, nz_error *error);
void nz_spec_free(nz_spec *spec);

/* Replaces a preset's name with its family's, and adds the preset's keys that are not given. */
nz_status nz_spec_apply_presets(nz_spec *spec, nz_error *error);

/* The canonical name of the preset that has this name or alias, or nullptr. */
const char *nz_preset_name(const char *name);

/* The spec in lower case and without spaces, except in paths. Long lists are truncated. nullptr if
 * memory ran out. */
char *nz_spec_label(const nz_spec *spec);
#define NZ_TRUNCATION_MARK ",..." /* marks a truncated list in a label */

/* Calls `visit` with each spec that a pattern of ranges and lists expands to. Specs for which it
 * sets `*impossible` are added to `skipped`; if that is all of them, the call fails. `kind` is
 * for messages, and `directory` is passed to `visit`. */
typedef nz_status nz_spec_visitor(void *context, const char *spec, const char *directory,
                                  bool *impossible, nz_error *error);
nz_status nz_for_each_spec(const char *kind, const char *pattern, const char *directory,
                           nz_spec_visitor *visit, void *context, nz_skipped *skipped,
                           nz_error *error);

/* Counts a skipped combination, and stores `error`, if not nullptr, as its reason. */
void nz_record_skipped(nz_skipped *skipped, const nz_error *error);

/* The pair with this key, marked as used; or nullptr. */
nz_spec_entry *nz_spec_consume_key(nz_spec *spec, const char *key);

/* Fails as nz_bad_input does, for a combination that a pattern should skip. */
#define nz_reject_combination(spec, error, ...)                                                    \
    (*(spec)->impossible = true, nz_bad_input(error, __VA_ARGS__))

/* Like strsep, for a `separator` outside quotes and brackets. `item` is trimmed. */
nz_status nz_split_item(char **rest, char separator, char **item, nz_error *error);

/* Rejects an inner spec that has keys but is not in parentheses. */
nz_status nz_check_inner_spec(const char *key, const char *value, nz_error *error);

/* A copy of a value without the parentheses around it, if any; nullptr if memory ran out. */
char *nz_inner_spec_copy(const char *value);

/* The index of `word` in "a|b|c", ignoring case; or -1. */
int nz_find_choice_index(const char *choices, const char *word);

/* Whether `value` is a file path, in which case is preserved and '/' is not a list separator. */
bool nz_is_path(const char *value);

#endif
