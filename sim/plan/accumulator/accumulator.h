/* A parsed and validated accumulator spec. */
#ifndef NZ_PLAN_ACCUMULATOR_ACCUMULATOR_H
#define NZ_PLAN_ACCUMULATOR_ACCUMULATOR_H

#include "format/format.h"
#include "numerics/accumulator/config.h"
#include "numzoo/workload.h"

typedef enum { NZ_EXACT_SUM, NZ_BLAS_SUM, NZ_FORMAT_SUM, NZ_TENSOR_CORE_SUM } nz_accumulator_kind;

/* Zero-initialise before use, and free it also after a failure. */
typedef struct {
    nz_accumulator_kind kind;
    char *spec;                     /* canonical */
    char *label;                    /* as it was given */
    nz_accumulator_config config;   /* owns its formats; fields that depend on values are unset */
    const struct nz_gpu_model *gpu; /* or nullptr */
    bool half_result;               /* of a tensor core */
} nz_accumulator;

/* If false, the workload runs as with `exact`. */
bool nz_op_takes_accumulator(nz_op op, nz_accumulator_kind kind);

/* The accumulator of `roles` as `op` uses it, configured for the operands' formats. Fails if its
 * hardware does not support them. */
nz_status nz_accumulator_open(nz_op op, int operand_count, const nz_roles *roles,
                              nz_accumulator *accumulator, nz_error *error);
void nz_accumulator_free(nz_accumulator *accumulator);

/* Zero-initialise before use. */
typedef struct {
    nz_accumulator *at;
    int64_t count;
} nz_accumulator_list;

/* As nz_format_list_add. */
nz_status nz_accumulator_list_add(nz_accumulator_list *list, const char *pattern,
                                  const char *directory, nz_skipped *skipped, nz_error *error);
void nz_accumulator_list_free(nz_accumulator_list *list);

#endif
