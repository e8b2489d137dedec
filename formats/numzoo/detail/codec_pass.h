/* The argument of a codec's GPU kernel. The codec's state follows it. */
#ifndef NUMZOO_CODEC_PASS_H
#define NUMZOO_CODEC_PASS_H

#include "calibration.h"
#include "codec_geometry.h"
#include "float_types.h"

typedef struct __attribute__((aligned(16))) {
    nz_codec_geometry geometry;
    int64_t first_block, end_block;
    nz_pass_operation operation; /* NZ_MAKE_VALUES, NZ_MAKE_CODES or NZ_READ_CODES */
    nz_float_type x_type, out_type;
    const void *x;
    void *out;
    uint8_t *packed;
    unsigned long long *first_nonfinite_index; /* for NZ_MAKE_CODES */
} nz_codec_pass;

#endif
