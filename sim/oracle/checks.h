/* The checks that nz_verify makes of one format. A mismatch is NZ_FAILED. */
#ifndef NZ_ORACLE_CHECKS_H
#define NZ_ORACLE_CHECKS_H

#include "base/random.h"
#include "oracle/blocking.h"

/* A format in each rounding mode that is to be checked. */
typedef struct {
    nz_format_list modes;
    const nz_format *format; /* the first of `modes` */
    nz_oracle oracle;        /* not open if the format has an `auto` */
    nz_random random;
    int64_t result_count; /* results compared so far */
} nz_verify_case;

/* Appends the formats that `format` gives with the further `keys`, which may be a pattern.
 * NZ_BAD_INPUT if it does not take them. */
nz_status nz_add_format_with_keys(nz_format_list *list, const nz_format *format, const char *keys,
                                  nz_error *error);

/* Adds every rounding mode that the format allows, unless its spec names one. With `resolve_auto`,
 * an `auto` is replaced by its default, or by seeded entries. */
nz_status nz_verify_case_open(const nz_format *format, bool resolve_auto, nz_random random,
                              nz_verify_case *test_case, nz_error *error);
void nz_verify_case_close(nz_verify_case *test_case);

/* Runs `check` for each index below `count`, in parallel. Of several failures, it reports the one
 * with the lowest index. */
typedef nz_status nz_indexed_check(void *context, int64_t index, nz_error *error);
nz_status nz_run_checks(nz_indexed_check *check, void *context, int64_t count, nz_error *error);

/* Sets an element of a row-major binary32 or binary64 tensor. */
static inline void nz_set_input(nz_tensor *x, int64_t index, double value) {
    if (x->type == NZ_F32)
        ((float *)x->data)[index] = (float)value;
    else
        ((double *)x->data)[index] = value;
}

/* The minimum rank that the format's blocks need. */
int nz_get_min_rank(const nz_format *format);

/* Codes, values and boundaries with their neighbours: all of them, or a sample. */
nz_status nz_check_elements(nz_verify_case *test_case, bool all, nz_error *error);

nz_status nz_check_random_tensors(nz_verify_case *test_case, int tensor_count, nz_error *error);

/* Checks the first mode on one tensor that is large enough for many tiles and several threads. */
nz_status nz_check_large_tensor(nz_verify_case *test_case, nz_error *error);

/* NZ_BAD_INPUT if the exhaustive check cannot take this format. */
nz_status nz_check_exhaustive_support(const nz_format *format, nz_error *error);
nz_status nz_check_exhaustive(nz_verify_case *test_case, nz_error *error);

/* Rounds, quantizes and dequantizes a row-major tensor in every mode. */
nz_status nz_check_tensor(nz_verify_case *test_case, const nz_tensor *x,
                          const nz_placement *placement, bool with_stats, nz_error *error);

/* For a block codec, in place of nz_check_elements and nz_check_tensor. */
nz_status nz_check_codec_blocks(nz_verify_case *test_case, nz_error *error);
nz_status nz_check_codec_tensor(nz_verify_case *test_case, const nz_tensor *x,
                                const nz_placement *placement, nz_error *error);

/* Checks that `resolved` is the correct choice for the `auto` of `format`. */
nz_status nz_check_auto(const nz_format *format, nz_oracle *resolved,
                        const nz_oracle_blocking *blocking, nz_error *error);

/* `results` are the expected results for `all_values`. */
nz_status nz_check_stats(nz_oracle *oracle, const nz_ref_block *all_values,
                         const nz_oracle_result *results, const nz_stats *stats, nz_error *error);

#endif
