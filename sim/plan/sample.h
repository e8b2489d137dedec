/* A sample of an operand's values, with the parameters that the oracle needs to round them
 * again. */
#ifndef NZ_PLAN_SAMPLE_H
#define NZ_PLAN_SAMPLE_H

#include "numzoo/format.h"

constexpr int NZ_SAMPLE_SIZE = 64;

/* A block codec's sample is whole blocks, at least one. Their padding has this index. */
constexpr int64_t NZ_PADDING_INDEX = -1;

typedef struct nz_sample {
    nz_format *format; /* with `auto` resolved; never `none`, which has no sample */
    bool f32_steps;    /* the input was binary32 */
    double tensor_scale;
    uint64_t seed, stream;
    int count;
    struct {
        int64_t index; /* row-major */
        double x;
        double scale;  /* 1 if there is none */
        double offset; /* the zero point or threshold; 0 if there is none */
        double value;  /* read back from the operand: its value times its factor */
    } at[];
} nz_sample;

#endif
