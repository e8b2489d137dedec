/* A thread's floating-point state: rounding direction, flush-to-zero, denormals-are-zero, trap
 * masks and exception flags. <fenv.h> stores and loads the whole x87 environment, which costs more
 * than a small call, so x86-64 writes only the registers that differ. */
#ifndef NZ_BASE_FLOAT_STATE_H
#define NZ_BASE_FLOAT_STATE_H

#include <stdint.h>

#if defined(__x86_64__)

typedef struct {
    uint32_t mxcsr;
    uint16_t x87_control, x87_flags;
} nz_float_state;

constexpr uint16_t NZ_EXCEPTION_FLAGS = 0x3f;
constexpr uint16_t NZ_DEFAULT_MXCSR = 0x1f80;
constexpr uint16_t NZ_DEFAULT_X87_CONTROL = 0x37f;

static inline nz_float_state nz_get_float_state(void) {
    uint32_t mxcsr;
    uint16_t control, status;
    __asm__ volatile("stmxcsr %0; fnstcw %1; fnstsw %2" : "=m"(mxcsr), "=m"(control), "=a"(status));
    return (nz_float_state){mxcsr, control, status & NZ_EXCEPTION_FLAGS};
}

static inline void nz_change_float_state(nz_float_state current, nz_float_state next) {
    if (next.mxcsr != current.mxcsr)
        __asm__ volatile("ldmxcsr %0" : : "m"(next.mxcsr) : "memory");
    if (next.x87_control != current.x87_control || next.x87_flags != current.x87_flags) {
        struct {
            uint32_t control, status, other[5];
        } environment;
        __asm__ volatile("fnstenv %0" : "=m"(environment));
        environment.control = next.x87_control;
        environment.status = (environment.status & ~(uint32_t)NZ_EXCEPTION_FLAGS) | next.x87_flags;
        __asm__ volatile("fldenv %0" : : "m"(environment) : "memory");
    }
}

static inline void nz_use_default_float_mode(nz_float_state current) {
    nz_change_float_state(current,
                          (nz_float_state){(current.mxcsr & NZ_EXCEPTION_FLAGS) | NZ_DEFAULT_MXCSR,
                                           NZ_DEFAULT_X87_CONTROL, current.x87_flags});
}

#else
#include <fenv.h>

typedef fenv_t nz_float_state;

static inline nz_float_state nz_get_float_state(void) {
    fenv_t state;
    fegetenv(&state);
    return state;
}

static inline void nz_change_float_state(nz_float_state, nz_float_state next) {
    fesetenv(&next);
}

static inline void nz_use_default_float_mode(nz_float_state) {
    fesetenv(FE_DFL_ENV);
}

#endif
#endif
