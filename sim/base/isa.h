/* CPU variants. A file in `kernel_sources` is compiled once for each, and exports a table of its
 * loops as NZ_VARIANT(name). Callers choose among the tables with NZ_PICK_VARIANT(name). */
#ifndef NZ_BASE_ISA_H
#define NZ_BASE_ISA_H

#include "base/error.h"
#include "numzoo/detail/cpu_variants.h"

/* AVX2 includes FMA; AVX-512 includes F, BW, DQ, VL and VNNI. */
typedef enum { NZ_BASELINE, NZ_AVX2, NZ_AVX512, NZ_ISA_COUNT } nz_isa;

/* The variant that NUMZOO_ISA names; else the widest that is compiled in and that this processor
 * runs. */
nz_isa nz_get_active_isa(void);

#define NZ_JOIN_TOKENS(a, b) a##_##b
#define NZ_JOIN(a, b) NZ_JOIN_TOKENS(a, b)
#ifndef NZ_ISA_NAME
#define NZ_ISA_NAME baseline
#endif
#define NZ_VARIANT(name) NZ_JOIN(name, NZ_ISA_NAME)
#define NZ_DECLARE_VARIANTS(type, name)                                                            \
    extern const type name##_baseline, name##_avx2, name##_avx512
#define NZ_PICK_VARIANT(name)                                                                      \
    ((const typeof(name##_baseline) *[]){                                                          \
        NZ_LIST_VARIANTS(&name##_baseline, &name##_avx2, &name##_avx512)}[nz_get_active_isa()])

#endif
