/* Making operands, and measuring their errors. */
#ifndef NZ_QUANTIZE_OPERAND_H
#define NZ_QUANTIZE_OPERAND_H

#include "numerics/row_errors.h"
#include "numerics/totals.h"
#include "plan/operand.h"

typedef struct {
    /* Keep scales that are constant over the reduced axes in `factors`, not in `values`. */
    bool factors_out_scales;
    bool finds_bit_range;    /* fill `bit_range`, if the back end can do so in the same pass */
    bool keeps_block_scales; /* fill `block_scales`, if they make the values much wider */
    bool score;              /* fill `stats` */
    bool audit;              /* keep a sample for nz_audit_operand */
    bool only_measure;       /* the caller needs no `values`, so none are stored */
    nz_totals *totals;       /* if not nullptr, receives the sums behind `stats` */
    nz_row_errors *rows;     /* if not nullptr, receives each row's errors; for NZ_MEASURE_ONLY */
} nz_operand_options;

#define NZ_MEASURE_ONLY(row_errors)                                                                \
    ((nz_operand_options){.score = true, .audit = true, .only_measure = true, .rows = (row_errors)})

/* Checks the format's axes and channels against a shape, which may be nullptr. It reads no data. */
nz_status nz_check_format_compatibility(const nz_format *format, const nz_tensor *shape,
                                        const nz_placement *placement, nz_error *error);

/* `format` may be nullptr, which means `none`. */
nz_status nz_operand_make(const nz_format *format, const nz_tensor *x,
                          const nz_placement *placement, nz_operand_options options,
                          nz_operand *operand, nz_error *error);

void nz_operand_free(nz_operand *operand);

/* The sums behind nz_score. It also adds every value to `rows`, unless that is nullptr. */
nz_status nz_compute_totals(const nz_tensor *reference, const nz_tensor *result, nz_totals *totals,
                            nz_row_errors *rows, nz_error *error);

#endif
