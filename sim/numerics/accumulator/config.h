/* A simulated accumulator as plain data, in the subset that C23 and CUDA both compile. */
#ifndef NZ_NUMERICS_ACCUMULATOR_CONFIG_H
#define NZ_NUMERICS_ACCUMULATOR_CONFIG_H

#include "numerics/bit_range.h"
#include "numzoo/plugin.h"

/* The stages at which an accumulator rounds. NZ_MERGE_STAGE adds a bias or a widened group. */
enum { NZ_SUM_STAGE, NZ_PRODUCT_STAGE, NZ_OUTER_STAGE, NZ_MERGE_STAGE, NZ_STAGES };

/* The registers, which are consecutive arrays of lanes. The pairwise order stacks its partial sums
 * from NZ_SUM_REGISTER up, one for each bit of the term count. */
enum { NZ_AUX_REGISTER, NZ_TERM_REGISTER, NZ_SUM_REGISTER, NZ_REGISTERS = NZ_SUM_REGISTER + 50 };

/* The layout of a format's values, if a back end can round to them without the format's own
 * code. */
typedef enum { NZ_GENERIC_LAYOUT, NZ_FLOATING_POINT, NZ_FIXED_POINT } nz_stage_layout;

typedef struct {
    struct nz_format *format; /* nullptr if this stage does not round */
    nz_stage_layout layout;
    nz_rounding rounding;
    int random_bits;
    double lowest, largest; /* a finite number beyond these overflows */
    double quantum;
    double modulus; /* 0 unless the stage wraps */
} nz_stage;

typedef enum { NZ_SEQUENTIAL, NZ_PAIRWISE, NZ_IN_GROUPS, NZ_IN_WIDENED_GROUPS } nz_order;

typedef struct {
    nz_order order;
    int64_t chunk; /* 0 for none */
    nz_stage stages[NZ_STAGES];

    /* Tensor cores only. A number below its lowest binade has that binade's exponent. */
    int group, fraction_bits;
    double lowest_binades[2], lowest_sum_binade;

    /* These depend on the operands. */
    nz_bit_range products; /* of the finite ones; not always computed for a tensor core */
    bool products_fit_f64; /* binary64 holds every product */
    bool products_fit_f32; /* binary32 holds every product */
    bool scales_after_sum; /* factors and bias stay outside the sum */
    uint64_t key;          /* the Philox key for stochastic rounding */
} nz_accumulator_config;

/* Statistics collected during summation. */
typedef struct {
    int64_t overflows;
    double peak; /* max |exact partial sum|; only its exponent is reliable */
    double lsb;  /* the lowest set bit of any term */
} nz_accumulator_stats;

#endif
