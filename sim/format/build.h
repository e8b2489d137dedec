/* Making a format from its spec. */
#ifndef NZ_FORMAT_BUILD_H
#define NZ_FORMAT_BUILD_H

#include "format/format.h"

/* As nz_format_parse, with paths relative to `directory`. On failure, `impossible` is true if
 * the syntax is valid but the combination of parameters is not. */
nz_status nz_format_build(const char *text, const char *directory, nz_format **format,
                          bool *impossible, nz_error *error);

/* An unconfigured format. The caller frees it, also after a failure. */
nz_status nz_format_new(const nz_family *family, const char *label, nz_format **format,
                        nz_error *error);

/* Runs the family's `configure` on the allocated state and completes the traits. Returns why the
 * format cannot exist, or nullptr. */
const char *nz_format_configure(nz_format *format);

/* Sets the traits that follow from the scaling keys. */
void nz_derive_scaling_traits(nz_format *format);

/* Writes the canonical spec. */
nz_status nz_format_canonicalize_spec(nz_format *format, nz_error *error);

#endif
