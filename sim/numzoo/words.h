/* The bit-level representation of formats and codes. */
#ifndef NUMZOO_WORDS_H
#define NUMZOO_WORDS_H

#include "numzoo/quantize.h"

typedef enum { NZ_CODES, NZ_SCALES, NZ_ZERO_POINTS } nz_part;

/* The bit patterns of one part, as unsigned integers of `width` bits; `words` may borrow from
 * `quantized`. A scale is its code in the scale format, or a shared exponent minus its minimum.
 * An integer zero point is in two's complement. Other values are binary32. A block codec has only
 * codes, which are its bytes. */
NZ_API nz_status nz_quantized_words(const nz_quantized *quantized, nz_part part, nz_tensor *words,
                                    int *width, nz_error *error);

typedef struct {
    int width;       /* of a code; 0 for `none` and for a block codec */
    bool stochastic; /* the result depends on the seed */
    bool learnable;  /* it defines its own gradients, which are zero where it clips */
    bool searches;   /* it tries several scales for each block, and keeps the best */
    int block_bytes; /* the packed size of a block codec's block; else 0 */
} nz_format_properties;

NZ_API nz_format_properties nz_get_format_properties(const nz_format *format);

/* The unscaled value of every code, in code order and binary64, for a format of up to 20 bits. */
NZ_API nz_status nz_format_values(const nz_format *format, nz_tensor *values, nz_error *error);

#endif
