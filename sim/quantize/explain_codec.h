/* nz_print_explanation for a block codec. */
#ifndef NZ_QUANTIZE_EXPLAIN_CODEC_H
#define NZ_QUANTIZE_EXPLAIN_CODEC_H

#include "numzoo/format.h"

void nz_explain_codec(FILE *out, const nz_format *format, const double *values, int64_t count);

#endif
