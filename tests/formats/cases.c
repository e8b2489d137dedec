/* The formats and shapes on which every back end, CPU variant and thread count must give the same
 * bits. */
#include "formats/fixtures.h"

const format_case format_cases[] = {
    {"e4m3", {1, 257, 1031}, {.axis = -1}},
    {"bfloat16:rounding=stochastic", {3, 301, 299}, {.seed = 7, .stream = 9}},
    {"posit:width=8,rounding=up", {1, 1, 150001}, {.axis = -1}},
    {"integer:width=5", {2, 300, 250}, {.axis = -1}},
    {"lloyd_max:width=3", {2, 300, 250}, {.axis = -1}},
    {"mxfp4", {1, 256, 1024}, {.axis = -1}},
    {"mxfp8:rounding=stochastic", {5, 333, 97}, {.axis = 1, .seed = 3}},
    {"mxfp6_e2m3:scale_rule=mse", {70, 50, 45}, {.axis = 0}},
    {"nvfp4:scale_rule=four_over_six", {2, 100, 1000}, {.axis = -1}},
    {"nvfp4:block_size=16x16", {3, 250, 260}, {.axis = -1}},
    {"nvfp4:rounding=stochastic,scale=ue4m3", {1, 130, 1040}, {.axis = -1, .seed = 5}},
    {"uint4:calibration=minmax,zero_point_order=after,rounding=stochastic,block_size=24",
     {2, 150, 500},
     {.axis = -1}},
    {"nf4", {1, 200, 1000}, {.axis = -1, .groups = 4}},
    {"int8", {1, 2, 140001}, {.axis = -1}},
    {"int8:calibration=minmax", {300, 9, 100}, {.axis = 0, .reduced = 5}},
    {"int4:calibration=rms,calibration_factor=3,block_size=tensor", {3, 300, 301}, {.axis = 1}},
    {"int4:calibration=mse,tile_size=0.25",
     {40, 60, 60},
     {.axis = 2, .reduced = 6, .tile_axis = 1}},
    {"block_fp:width=6,block_size=3x5x7", {40, 61, 83}, {.axis = -1}},
    {"block_minifloat:width=6,exponent_width=3,block_size=-1x2", {2, 900, 101}, {.axis = -1}},
    {"block_log:width=4,block_size=3000", {1, 21, 10000}, {.axis = -1}},
    {"binary:scaling_factor=true", {150000, 1, 2}, {.axis = 0}},
    {"ternary:scaling_factor=true,block_size=tensor", {1, 500, 600}, {.axis = -1}},
    {"affine:step=[0.1,0.02,0.3],zero_point=[0,7,15],quant_min=0,quant_max=15",
     {250, 3, 300},
     {.axis = 1}},
};

const int format_case_count = NZ_COUNT(format_cases);
