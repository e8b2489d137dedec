/* Cache-line prefetching. Any address is valid, even an unmapped one. */
#ifndef NZ_BASE_PREFETCH_H
#define NZ_BASE_PREFETCH_H

#include <stdint.h>

static inline __attribute__((always_inline)) void nz_prefetch(uintptr_t address) {
    __builtin_prefetch((const void *)address); /* NOLINT(performance-no-int-to-ptr) */
}

/* Prefetches into L2 only, for a line that is not needed immediately. */
static inline __attribute__((always_inline)) void nz_prefetch_to_l2(uintptr_t address) {
    __builtin_prefetch((const void *)address, 0, 2); /* NOLINT(performance-no-int-to-ptr) */
}

/* Acquires the line exclusively. Every processor with AVX2 accepts PREFETCHW, but the compiler
 * emits it only with an additional flag. */
static inline __attribute__((always_inline)) void nz_prefetch_for_write(uintptr_t address) {
#ifdef __AVX2__
    __asm__ volatile("prefetchw (%0)" : : "r"(address));
#else
    __builtin_prefetch((const void *)address, 1); /* NOLINT(performance-no-int-to-ptr) */
#endif
}

#endif
