/* The keys that families share: rounding, blocks and scaling. */
#ifndef NZ_FORMAT_KEYS_H
#define NZ_FORMAT_KEYS_H

#include "format/arguments.h"
#include "format/format.h"

/* Before `configure`, which may depend on them. `scale` is the pair that names the scale. */
nz_status nz_consume_rounding_keys(nz_spec *spec, nz_format *format, const nz_spec_entry **scale,
                                   nz_error *error);

/* After `configure`, once the scale's format is known. */
nz_status nz_consume_scaling_keys(nz_spec *spec, nz_format *format, nz_error *error);
nz_status nz_consume_block_keys(nz_spec *spec, nz_format *format, nz_error *error);

/* Reject a key that is neither the family's nor shared, and a key that was never consumed. */
nz_status nz_reject_unknown_keys(const nz_spec *spec, const nz_family *family, nz_error *error);
nz_status nz_reject_unused_keys(const nz_spec *spec, nz_error *error);

/* Appends the shared keys of the canonical spec. */
void nz_write_shared_keys(nz_text *text, const nz_format *format);

#endif
