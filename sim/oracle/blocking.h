/* The oracle's own division of a tensor into blocks: each value's block is found from its index. */
#ifndef NZ_ORACLE_BLOCKING_H
#define NZ_ORACLE_BLOCKING_H

#include "numzoo/quantize.h"
#include "oracle/oracle.h"

typedef struct {
    int64_t block_count;
    int64_t blocks_along[NZ_MAX_RANK];
    nz_ref_block all_values; /* in row-major order, without indices */
    nz_ref_block *blocks;    /* in row-major order; a format without blocks has one */
    int64_t *block_of;       /* for each value */
    double *values;          /* the storage of `all_values`, then of `blocks` */
    int64_t *indices;
} nz_oracle_blocking;

/* `x` is row-major, binary32 or binary64, and not empty. */
nz_status nz_oracle_blocking_make(const nz_format *format, const nz_tensor *x,
                                  const nz_placement *placement, nz_oracle_blocking *blocking,
                                  nz_error *error);
void nz_oracle_blocking_free(nz_oracle_blocking *blocking);

#endif
