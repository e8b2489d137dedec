/* Text for users: notices, escaped names, counts, and the names of options' values. */
#ifndef NZ_SWEEP_MESSAGES_H
#define NZ_SWEEP_MESSAGES_H

#include "base/text.h"
#include "numzoo/sweep.h"

void nz_emit_notice(const nz_run_options *options, const char *format, ...) NZ_PRINTF(2, 3);
void nz_emit_skipped_notices(const nz_run_options *options, const nz_skipped *skipped);

/* Prints users' text as nz_escape_text gives it. */
void nz_print_escaped(FILE *out, const char *text);

/* As in "1 seed" and "3 seeds". */
typedef struct {
    char chars[64];
} nz_count_text;
nz_count_text nz_format_count(int64_t count, const char *noun);

/* Gives the index of `name` among `names`, ignoring case. `kind` is for the error message. */
nz_status nz_parse_name(const char *kind, const char *name, const char *const *names, int count,
                        int *index, nz_error *error);

#endif
