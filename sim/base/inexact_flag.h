/* Access to the floating-point inexact flag. If the flag stays clear, a sum is exact and the
 * operands' bit ranges need not be measured. The arithmetic between clearing and testing must be
 * in a function that is not inlined, so that the compiler cannot move it past the test. */
#ifndef NZ_BASE_INEXACT_FLAG_H
#define NZ_BASE_INEXACT_FLAG_H

#include <fenv.h>
#include <stdbool.h>

#ifdef __SSE2__
#include <xmmintrin.h>

/* <fenv.h> also saves and reloads the x87 state, which costs more than a short sum. */
static inline void nz_clear_inexact_flag(void) {
    _mm_setcsr(_mm_getcsr() & ~(unsigned)_MM_EXCEPT_INEXACT);
}

static inline bool nz_test_inexact_flag(void) {
    return _mm_getcsr() & _MM_EXCEPT_INEXACT;
}

static inline void nz_set_rounding(int mode) {
    static_assert(FE_DOWNWARD << 3 == _MM_ROUND_DOWN, "SSE's field lies three bits above x87's");
    _MM_SET_ROUNDING_MODE((unsigned)mode << 3);
}
#else
static inline void nz_clear_inexact_flag(void) {
    feclearexcept(FE_INEXACT);
}

static inline bool nz_test_inexact_flag(void) {
    return fetestexcept(FE_INEXACT);
}

static inline void nz_set_rounding(int mode) {
    fesetround(mode);
}
#endif

/* False under an emulator that has no inexact flag and supports only round-to-nearest. */
static inline bool nz_has_inexact_flag_support(void) {
    volatile double third = 1;
    nz_clear_inexact_flag();
    third = third / 3;
    return nz_test_inexact_flag();
}

#endif
