/* A finished point as bytes, for the journal and for messages between ranks. */
#ifndef NZ_SWEEP_RECORD_H
#define NZ_SWEEP_RECORD_H

#include "sweep/results.h"

/* It owns nothing. The tensors are dense binary64, and have no data unless outputs are saved; a
 * reference comes only with the first output of a job. */
typedef struct {
    nz_row row;
    nz_tensor output, reference;
} nz_record;

/* Returns a buffer from malloc, or nullptr. Its first `prefix_size` bytes, which `size` includes,
 * are left for the caller to fill. */
char *nz_record_encode(nz_record record, size_t prefix_size, size_t *size);

/* The record points into `bytes`. Returns false unless they are exactly one record. */
bool nz_record_decode(const char *bytes, size_t size, nz_record *record);

/* A hash of the column names and types, which changes whenever the encoding does. */
uint64_t nz_hash_record_layout(void);

#endif
