/* The groups of formats that `numzoo verify` checks. Each has one line in its report. */
#ifndef NZ_ORACLE_VERIFY_H
#define NZ_ORACLE_VERIFY_H

#include "numzoo/plugin.h"
#include "numzoo/verify.h"

typedef struct {
    const char *name;
    bool is_varied;        /* each format is also checked with seeded settings of the shared keys */
    bool has_large_tensor; /* and on a tensor that several threads share */
    nz_format_list list;
    int tensor_count;                           /* the minimum number of random tensors in all */
    _Atomic int64_t format_count, result_count; /* checked so far */
} nz_verify_group;

/* Appends the formats of each pattern, which is a list of keys if `family` is not empty. `patterns`
 * ends with nullptr, and may itself be nullptr. */
nz_status nz_add_verify_patterns(nz_format_list *list, const char *family,
                                 const char *const *patterns, nz_error *error);

/* Fills the empty `list` with the formats that a family's name stands for. */
nz_status nz_list_family_formats(nz_format_list *list, const nz_family *family, int max_width,
                                 nz_error *error);

nz_status nz_check_group(nz_verify_group *group, const nz_verify_options *options, nz_error *error);

#endif
