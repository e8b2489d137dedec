/* The SQNR of each row of a tensor, collected while a pass scores its values. A row is the last
 * axis. A pass may reach a row in several segments, on any threads and in any order: the result
 * depends only on the segment boundaries and which segments share a cursor. */
#ifndef NZ_NUMERICS_ROW_ERRORS_H
#define NZ_NUMERICS_ROW_ERRORS_H

#include "base/error.h"
#include "numzoo/quantize.h"

typedef struct nz_split_row nz_split_row;

/* The ratio of a row that the median leaves out. */
constexpr double NZ_NO_SIGNAL_RATIO = -1;

typedef struct nz_row_errors {
    int64_t row_count, row_length;
    int64_t first_row;             /* where the next pass begins, if it scores a slice */
    double *ratios;                /* signal over noise for each complete row */
    int64_t *histogram;            /* workspace for their median */
    nz_split_row *split_rows;      /* for each row; touched only if no one cursor completes it */
    _Atomic uint8_t *split_states; /* whether each of those is initialized, and its lock */
    _Atomic double max_signal;     /* of any complete row */
} nz_row_errors;

/* One task's incomplete row. It starts with `rows` set and all else zero. */
typedef struct {
    nz_row_errors *rows;
    int64_t row, length;
    long double signal, noise; /* the sums of the squares of references and of errors */
    double max_signal;
} nz_row_cursor;

/* `rows` starts as all zeros, and must be freed even if this fails. */
nz_status nz_init_row_errors(const nz_tensor *shape, nz_row_errors *rows, nz_error *error);
void nz_free_row_errors(nz_row_errors *rows);

/* Adds the energies of `length` values of one row, which counts from `first_row`. */
NZ_BACKEND_API void nz_add_row_segment(nz_row_cursor *cursor, int64_t row, int64_t length,
                                       long double signal, long double noise);

/* Each cursor needs this after its last segment. Its `rows` may be nullptr. */
NZ_BACKEND_API void nz_flush_row_cursor(nz_row_cursor *cursor);

/* Call once every value has been added. `stats` is of the same values. It overwrites `ratios`. */
nz_row_stats nz_finish_row_stats(nz_row_errors *rows, const nz_stats *stats);

#endif
