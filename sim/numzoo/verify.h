/* Checking formats against their MPFR definitions. */
#ifndef NUMZOO_VERIFY_H
#define NUMZOO_VERIFY_H

#include "numzoo/format.h"

typedef struct {
    bool exhaustive; /* also try all 2^32 binary32 inputs; for element formats */
    int max_width;   /* the widest format of a family to try; 0 means 16 */
    uint64_t seed;
} nz_verify_options;

/* Checks the formats that `spec` expands to, and prints a line for each family or format to
 * `report`. A family's bare name means all its widths, and NULL all formats. A mismatch is
 * NZ_FAILED. */
NZ_API nz_status nz_verify(const char *spec, const nz_verify_options *options, FILE *report,
                           nz_error *error);

#endif
