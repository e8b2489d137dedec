#include "presets.h"

#include <stdio.h>
#include <stdlib.h>

#define MINIFLOAT(width, exponent_width, specials)                                                 \
    "minifloat_ieee:width=" #width ",exponent_width=" #exponent_width ",specials=" #specials
#define MX ":scale=e8m0,block_size=32"
#define INTEGER(name, width, is_signed, summary)                                                   \
    {name #width, "", "integer:width=" #width ",signed=" #is_signed ",scale=binary32", summary,    \
     false}
#define INTEGERS(width) INTEGER("int", width, true, nullptr), INTEGER("uint", width, false, nullptr)

const nz_preset nz_presets[] = {
    {"binary32", "fp32|f32|float32|single", MINIFLOAT(32, 8, ieee), "IEEE 754 single", true},
    {"tf32", "tensorfloat32", MINIFLOAT(19, 8, ieee), "NVIDIA TensorFloat-32", true},
    {"bfloat16", "bf16", MINIFLOAT(16, 8, ieee), "the top half of binary32", true},
    {"binary16", "fp16|f16|float16|half", MINIFLOAT(16, 5, ieee), "IEEE 754 half", true},
    {"e4m3", "fp8|e4m3fn|fp8_e4m3|float8_e4m3fn", MINIFLOAT(8, 4, fn), "OCP FP8, to 448", false},
    {"e5m2", "bf8|fp8_e5m2|float8_e5m2", MINIFLOAT(8, 5, ieee), "OCP FP8, to 57344", false},
    {"e4m3fnuz", "float8_e4m3fnuz", MINIFLOAT(8, 4, fnuz), "FP8 with one zero, to 240", false},
    {"e5m2fnuz", "float8_e5m2fnuz", MINIFLOAT(8, 5, fnuz), "FP8 with one zero, to 57344", false},
    {"e3m2", "fp6_e3m2|float6_e3m2fn", MINIFLOAT(6, 3, none), "OCP FP6, to 28", false},
    {"e2m3", "fp6_e2m3|float6_e2m3fn", MINIFLOAT(6, 2, none), "OCP FP6, to 7.5", false},
    {"e2m1", "fp4|fp4_e2m1|float4_e2m1fn", MINIFLOAT(4, 2, none), "OCP FP4, to 6", false},
    {"ue4m3", "", MINIFLOAT(8, 4, fn) ",signed=false,padding=1",
     "an unsigned scale of 7 bits stored in 8, to 448", false},
    {"ue5m3", "", MINIFLOAT(8, 5, ieee) ",signed=false", "an unsigned scale, to 61440", false},
    {"binary8p4se", "", "p3109:width=8,precision=4",
     "any P3109 name: width, precision, s or u for the sign, e or f for the domain", false},
    {"float8_e8m0fnu", "ue8m0", "e8m0", nullptr, false},
    {"mxfp8_e4m3", "mxfp8", "e4m3" MX, "OCP MX: blocks of 32 under an e8m0 scale", false},
    {"mxfp8_e5m2", "", "e5m2" MX, "OCP MX", false},
    {"mxfp6_e3m2", "", "e3m2" MX, "OCP MX", false},
    {"mxfp6_e2m3", "", "e2m3" MX, "OCP MX", false},
    {"mxfp4", "mxfp4_e2m1", "e2m1" MX, "OCP MX", false},
    {"mxint8", "", "integer" MX ",width=8,frac_width=6,range=narrow", "OCP MX", false},
    {"nvfp4", "", "e2m1:scale=e4m3,block_size=16,tensor_scale=binary32",
     "e2m1 in blocks of 16, under an e4m3 scale and a tensor scale", false},
    {"mx4", "", "microexponent:mantissa_width=2", "shared microexponents, in 4 bits a value",
     false},
    {"mx6", "", "microexponent:mantissa_width=4", "the same in 6", false},
    {"mx9", "", "microexponent:mantissa_width=7", "the same in 9", false},
    /* The levels are those published with QLoRA (Dettmers et al., 2023). */
    {"nf4", "",
     "codebook:scale=binary32,block_size=64,values=[-1,-0.6961928009986877,-0.5250730514526367,"
     "-0.39491748809814453,-0.28444138169288635,-0.18477343022823334,-0.09105003625154495,0,"
     "0.07958029955625534,0.16093020141124725,0.24611230194568634,0.33791524171829224,"
     "0.44070982933044434,0.5626170039176941,0.7229568362236023,1]",
     "QLoRA's NormalFloat, in blocks of 64", false},
    {"lloyd_max", "", "codebook:values=auto", "a codebook fitted to each tensor", false},
    INTEGER("int", 8, true, "int2 to int16: a binary32 absmax scale for each channel"),
    INTEGER("uint", 8, false, "uint2 to uint16: the same, unsigned"),
    INTEGERS(2),
    INTEGERS(3),
    INTEGERS(4),
    INTEGERS(5),
    INTEGERS(6),
    INTEGERS(7),
    INTEGERS(9),
    INTEGERS(10),
    INTEGERS(11),
    INTEGERS(12),
    INTEGERS(13),
    INTEGERS(14),
    INTEGERS(15),
    INTEGERS(16),
    {},
};

/* For a fair comparison, no format searches for its block scales, and every format without blocks
 * gets a per-tensor range, so that none fails only because of the data's magnitude. */
const char *const nz_default_zoo[] = {
    "integer:width=4/8",
    "minifloat_ieee:width=8,exponent_width=4,exponent_bias=auto",
    "minifloat_ieee:width=4,exponent_width=2,exponent_bias=auto",
    "minifloat_denorm:width=8,exponent_width=3,exponent_bias=auto",
    "log:width=4,exponent_bias=auto",
    "block_fp:width=4/8",
    "block_minifloat:width=8,exponent_width=4",
    "block_minifloat:width=4,exponent_width=2",
    "block_log:width=4",
    "binary:scaling_factor=true",
    "ternary:scaling_factor=true",
    "int8",
    "int4",
    "int4:block_size=32,scale=binary16",
    "e4m3:scale=binary32",
    "mxfp8",
    "mxint8",
    "mxfp6_e2m3",
    "mxfp4",
    "nvfp4",
    "nf4",
    nullptr,
};

bool nz_expand_parametric_preset(const char *name, char spec[NZ_EXPANDED_SPEC_SIZE]) {
    char width[3], precision[3], sign[2], domain[2], trailing;
    if (sscanf(name, "binary%2[0-9]p%2[0-9]%1[su]%1[ef]%c", width, precision, sign, domain,
               &trailing) != 4)
        return false;
    return snprintf(spec, NZ_EXPANDED_SPEC_SIZE, "p3109:width=%s,precision=%s,signed=%s,domain=%s",
                    width, precision, *sign == 's' ? "true" : "false",
                    *domain == 'e' ? "extended" : "finite") > 0;
}

bool nz_expand_format_name(const char *name, char spec[NZ_EXPANDED_SPEC_SIZE]) {
    char first[3], second[3], trailing;
    if (sscanf(name, "binary%2[0-9]p%2[0-9]%c", first, second, &trailing) == 2)
        return snprintf(spec, NZ_EXPANDED_SPEC_SIZE, "p3109:width=%s,precision=%s", first, second) >
               0;
    if (sscanf(name, "e%2[0-9]m%2[0-9]%c", first, second, &trailing) != 2)
        return false;
    const long width = 1 + strtol(first, nullptr, 10) + strtol(second, nullptr, 10);
    return width <= 32 && snprintf(spec, NZ_EXPANDED_SPEC_SIZE,
                                   "minifloat_ieee:width=%ld,exponent_width=%s", width, first) > 0;
}
