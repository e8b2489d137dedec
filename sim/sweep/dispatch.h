/* Assigns points to ranks, with work stealing. A job is split only when no job is unclaimed,
 * because each rank that joins a job loads its tensors and computes its reference again. */
#ifndef NZ_SWEEP_DISPATCH_H
#define NZ_SWEEP_DISPATCH_H

#include "base/error.h"

/* A range of points in one job. */
typedef struct {
    int64_t start, next, end;
} nz_claim;

typedef struct {
    int64_t job, index;
} nz_pending_point;

typedef struct {
    nz_pending_point *points; /* sorted by job */
    int64_t count, first_unclaimed;
    nz_claim *claims; /* one per rank, zero-initialised */
    int ranks;
} nz_dispatcher;

/* The point's `index`, or -1 if there is nothing more for this rank. */
int64_t nz_claim_next_point(nz_dispatcher *dispatcher, int rank);

#endif
