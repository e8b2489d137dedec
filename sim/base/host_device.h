/* Qualifiers for functions that are compiled for both the host and the device, and ceiling
 * division. */
#ifndef NZ_BASE_HOST_DEVICE_H
#define NZ_BASE_HOST_DEVICE_H

#include <stdint.h>

/* NZ_SPECIALISED forces inlining, for loop bodies that must vectorise and for functions that a
 * constant argument specialises. */
#ifdef __CUDACC__
#define NZ_HOST_DEVICE static inline __device__
#define NZ_SPECIALISED static __device__ __forceinline__
#define NZ_NO_UNROLL _Pragma("unroll 1") /* unrolling would spill registers */
#else
#define NZ_HOST_DEVICE static inline
#define NZ_SPECIALISED static inline __attribute__((always_inline))
#define NZ_NO_UNROLL
#endif

NZ_HOST_DEVICE int64_t nz_ceil_div(int64_t count, int64_t divisor) {
    return (count + divisor - 1) / divisor;
}

#endif
