/* Number formats: parsing and describing specs. */
#ifndef NUMZOO_FORMAT_H
#define NUMZOO_FORMAT_H

#include "numzoo/status.h"

#include <stdio.h>

/* A format with all its parameters. It is immutable, so threads may share one. */
typedef struct nz_format nz_format;

/* Reads `name` or `name:key=value,...`. */
NZ_API nz_status nz_format_parse(const char *spec, nz_format **format, nz_error *error);
NZ_API void nz_format_free(nz_format *format);

/* The canonical spec: every default spelled out and every file's values inline. */
NZ_API const char *nz_format_spec(const nz_format *format);

/* The short name for tables: the spec as it was given, normalised. */
NZ_API const char *nz_format_label(const nz_format *format);

/* Whether this is `none`, the identity format. */
NZ_API bool nz_format_is_none(const nz_format *format);

/* Invalid parameter combinations. The first few have a message with the spec and the reason. */
typedef struct {
    int64_t count;
    nz_error reasons[8];
} nz_skipped;

/* Zero-initialise before use. */
typedef struct {
    nz_format **formats;
    int64_t count;
    nz_skipped skipped;
} nz_format_list;

/* Appends every format that a spec with ranges (`4..8`) and lists (`16/32`) expands to, with the
 * last key varying fastest. Fails if there is none. Paths are relative to `directory`,
 * if that is not NULL. */
NZ_API nz_status nz_format_list_add(nz_format_list *list, const char *pattern,
                                    const char *directory, nz_error *error);

/* Appends the zoo that `numzoo compare` ranks when it is given no format. */
NZ_API nz_status nz_format_list_add_default_zoo(nz_format_list *list, nz_error *error);
NZ_API void nz_format_list_free(nz_format_list *list);

/* Prints every family, preset and user's plugin. */
NZ_API nz_status nz_print_zoo(FILE *out, nz_error *error);

/* Prints a family's parameters, with their defaults and allowed values. */
NZ_API nz_status nz_print_family(FILE *out, const char *name, nz_error *error);

/* Prints one format's canonical spec, parameters, range, bits and values. */
NZ_API nz_status nz_print_format(FILE *out, const nz_format *format, nz_error *error);

/* Prints each value's scale, neighbouring representable values, code bits and rounding rule. The
 * values are treated as one row of a tensor. */
NZ_API nz_status nz_print_explanation(FILE *out, const nz_format *format, const double *values,
                                      int64_t count, nz_error *error);

#endif
