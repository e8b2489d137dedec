/* The CPU variants that the build compiles: the first NZ_CPU_VARIANT_COUNT of baseline, AVX2 and
 * AVX-512. */
#ifndef NUMZOO_CPU_VARIANTS_H
#define NUMZOO_CPU_VARIANTS_H

#ifndef NZ_CPU_VARIANT_COUNT
#define NZ_CPU_VARIANT_COUNT 3
#endif

/* An initializer list with an entry for each variant. One that is not compiled repeats the widest
 * that is, which gives the same bits. */
#if NZ_CPU_VARIANT_COUNT == 1
#define NZ_LIST_VARIANTS(baseline, avx2, avx512) baseline, baseline, baseline
#elif NZ_CPU_VARIANT_COUNT == 2
#define NZ_LIST_VARIANTS(baseline, avx2, avx512) baseline, avx2, avx2
#else
#define NZ_LIST_VARIANTS(baseline, avx2, avx512) baseline, avx2, avx512
#endif

#endif
