/* Reading the value of one key, and writing it back. */
#ifndef NZ_FORMAT_ARGUMENTS_H
#define NZ_FORMAT_ARGUMENTS_H

#include "format/spec.h"
#include "numzoo/plugin.h"

/* Reads `text` as a value of the parameter. */
nz_status nz_read_value(const nz_spec *spec, const nz_parameter *parameter, const char *text,
                        nz_argument *argument, nz_error *error);

/* Consumes the parameter's key from `spec`, or uses the parameter's default. */
nz_status nz_consume_argument(nz_spec *spec, const nz_parameter *parameter, nz_argument *argument,
                              nz_error *error);

/* Appends text that nz_read_value parses as the same argument. */
void nz_write_value(nz_text *text, const nz_parameter *parameter, const nz_argument *argument);

/* Appends a description of the parameter's allowed values. */
void nz_write_allowed_values(nz_text *text, const nz_parameter *parameter);

/* Calls `visit` with the path of each file that a spec names, inner specs included. Paths are
 * relative to `directory`, if that is not nullptr. */
typedef nz_status nz_file_visitor(void *context, const char *path, nz_error *error);
nz_status nz_for_each_spec_file(const char *text, const char *directory, nz_file_visitor *visit,
                                void *context, nz_error *error);

#endif
