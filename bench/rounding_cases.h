/* What bench/rounding times: groups of formats, each on one kind of tensor. */
#ifndef NZ_BENCH_ROUNDING_CASES_H
#define NZ_BENCH_ROUNDING_CASES_H

#include "numzoo.h"

typedef struct {
    const char *name;
    const char *shape;
    const char *input; /* one of input_names */
    const char *const *specs;
} group;

enum { NORMAL, BFLOAT16, BINARY64, SUBNORMAL, HALF_ZERO, TRANSPOSED, INPUTS };
static const char *const input_names[INPUTS] = {"normal",    "bfloat16",  "binary64",
                                                "subnormal", "half-zero", "transposed"};

#define SPECS(...)                                                                                 \
    (const char *const[]) {                                                                        \
        __VA_ARGS__, NULL                                                                          \
    }
#define AFFINE "affine:step=0.03,zero_point=3,quant_min=-128,quant_max=127"
#define SQUARE "4096x4096"

static const char *const a_few[] = {"e4m3", "int8", "mxfp4", "nvfp4", NULL};

static const group groups[] = {
    {"elements", SQUARE, "normal",
     SPECS("integer:width=8,frac_width=5", "minifloat_ieee:width=8,exponent_width=4",
           "minifloat_denorm:width=8,exponent_width=4", "log:width=4", "binary", "e4m3", "e4m3fnuz",
           "e5m2fnuz", "e2m1", "e8m0", "binary16", "bfloat16", "tf32", "binary32",
           "p3109:precision=4", "posit:width=8")},
    {"blocks", SQUARE, "normal",
     SPECS("block_fp:width=8", "block_minifloat:width=8,exponent_width=4", "block_log:width=4",
           "block_log:width=8", "ternary", "ternary:scaling_factor=true", "mxfp8", "mxfp4",
           "mxint8", "int8", "int4:block_size=32", "uint8:calibration=minmax", AFFINE, "nvfp4",
           "nf4")},
    {"codecs", SQUARE, "normal", SPECS("q4_0", "q8_0", "mx6", "q4_0:axis=0")},
    {"placements", SQUARE, "normal",
     SPECS("int8:axis=0", "int8:block_size=tensor", "mxfp4:axis=0", "mxfp4:block_size=16x16",
           "e4m3:scale=binary32,block_size=128x128", "mxfp4:block_size=3", "mxfp4:block_size=5",
           "mxfp4:block_size=7", "mxfp4:block_size=24", "mxfp4:block_size=100")},
    {"kernels", "1365x1365x3x3", "normal",
     SPECS("mxfp4", "mxfp4:axis=0", "mxfp4:axis=1", "mxfp4:block_size=3x3")},
    {"tall", "21845x768", "normal", SPECS("int8", "int8:axis=0")},
    {"images", "84x64x56x56", "normal", SPECS("mxfp4", "mxfp4:axis=1", "mxfp4:axis=2")},
    {"modes", SQUARE, "normal",
     SPECS("e4m3:rounding=nearest_away", "e4m3:rounding=toward_zero", "e4m3:rounding=up",
           "e4m3:rounding=odd", "int8:rounding=down", "mxfp4:rounding=nearest_away",
           "nf4:rounding=up", "ternary:rounding=up")},
    {"stochastic", SQUARE, "normal",
     SPECS("e4m3:rounding=stochastic", "bfloat16:rounding=stochastic", "int8:rounding=stochastic",
           "mxfp4:rounding=stochastic", "nvfp4:rounding=stochastic", "nf4:rounding=stochastic",
           "posit:width=8,rounding=stochastic", "p3109:precision=4,rounding=stochastic",
           "e8m0:rounding=stochastic", "log:width=4,rounding=stochastic",
           "block_log:width=4,rounding=stochastic",
           "block_minifloat:width=8,exponent_width=4,rounding=stochastic",
           "uint8:calibration=minmax,rounding=stochastic", "binary:stochastic=true",
           "ternary:rounding=stochastic")},
    {"tables", SQUARE, "normal", SPECS("log:width=8,frac_width=3", "lloyd_max:width=8")},
    {"searches", SQUARE, "normal",
     SPECS("nvfp4:scale_rule=four_over_six", "mxfp4:scale_rule=mse", "integer:width=8",
           "int4:block_size=32,calibration=mse")},
    {"inputs", SQUARE, "bfloat16", a_few},
    {"inputs", SQUARE, "binary64", a_few},
    {"inputs", SQUARE, "subnormal", a_few},
    {"inputs", SQUARE, "half-zero", a_few},
    {"inputs", SQUARE, "transposed", a_few},
    {"sizes", "256x256", "normal", a_few},
    {"sizes", "1024", "normal", a_few},
};

#endif
