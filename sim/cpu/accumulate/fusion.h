/* Selects the method by which the CPU simulates an accumulator in binary32. fused_step.h has the
 * loops. */
#ifndef NZ_CPU_ACCUMULATE_FUSION_H
#define NZ_CPU_ACCUMULATE_FUSION_H

#include "numerics/accumulator/config.h"

#include <fenv.h>

/* A rounding constant is a number whose ulp is one step of the format. Adding and subtracting it
 * rounds a sum to a multiple of the step, in the processor's rounding mode. */
typedef enum {
    NZ_UNFUSED,
    NZ_BY_PROCESSOR,       /* the format is binary32 */
    NZ_BY_CONSTANT,        /* where double rounding is innocuous */
    NZ_SPLIT_BY_CONSTANT,  /* for a split product; ambiguous near a tie */
    NZ_BY_SIGNED_CONSTANT, /* toward zero; for nearest_away, after adding half a step */
    NZ_BY_DITHER,          /* stochastic; ambiguous if binary32's rounding may decide */
    /* These start from the sum rounded to odd. */
    NZ_STEPS_TO_NEAREST,
    NZ_STEPS_TO_ODD,
    NZ_STEPS_STOCHASTIC
} nz_fused_method;

/* What a step adds: a product, a register, or a product to a register that holds a split product.
 */
enum { NZ_FUSED_PRODUCT, NZ_FUSED_REGISTER, NZ_FUSED_SPLIT, NZ_FUSED_KINDS };

typedef struct {
    nz_fused_method methods[NZ_FUSED_KINDS];
    bool splits;               /* registers hold products as two parts */
    bool needs_binary64;       /* in the general loops */
    float lowest_binade, step; /* a binade's step is `step` times itself */
    float limit;               /* below it, no sum overflows */
} nz_fusion;

/* Below this, neither a rounding constant nor a count of steps overflows. */
constexpr float NZ_LARGEST_FUSED = 0x1p100F;

/* The <fenv.h> rounding mode that a method requires. */
static inline int nz_get_method_rounding_mode(nz_fused_method method, nz_rounding rounding) {
    if (method == NZ_SPLIT_BY_CONSTANT)
        return FE_TONEAREST;
    if (method >= NZ_BY_DITHER || rounding == NZ_DOWN)
        return FE_DOWNWARD;
    return rounding == NZ_NEAREST_EVEN ? FE_TONEAREST
           : rounding == NZ_UP         ? FE_UPWARD
                                       : FE_TOWARDZERO;
}

/* Plans NZ_SUM_STAGE and NZ_PRODUCT_STAGE. Returns false if binary32 cannot represent the running
 * sums. */
bool nz_plan_fusions(const nz_accumulator_config *config, nz_fusion fusions[2]);

#endif
