/* Status codes, error messages and library-wide settings. */
#ifndef NUMZOO_STATUS_H
#define NUMZOO_STATUS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define NZ_API extern "C" __attribute__((visibility("default")))
#else
#define NZ_API __attribute__((visibility("default")))
#endif

/* With NZ_CHECK_STATUSES, which needs C23 or C++17, the compiler warns of an ignored status. */
#ifdef NZ_CHECK_STATUSES
#define NZ_NODISCARD [[nodiscard]]
#else
#define NZ_NODISCARD
#endif

/* The values are also the command's exit statuses. */
typedef enum NZ_NODISCARD { NZ_OK = 0, NZ_FAILED = 1, NZ_BAD_INPUT = 2 } nz_status;

/* One line that names the cause. A call fills it only when it fails; NULL is allowed. */
typedef struct {
    char message[1024];
} nz_error;

NZ_API const char *nz_version(void);

/* Sets how many threads the calling thread's work uses; 0 means one for each core. Results do not
 * depend on it, and OpenMP's own setting, which is the default, is not changed. */
NZ_API void nz_set_threads(int threads);

/* Sets a function, or NULL, that every long call in the process polls on its calling thread, about
 * every 100 ms. If it returns true, the call fails with NZ_FAILED and the message "interrupted". */
NZ_API void nz_set_interrupt_callback(bool (*callback)(void));

/* Names the CPU variant in use. Fails if NUMZOO_ISA asks for one that this processor lacks. */
NZ_API nz_status nz_cpu_variant(const char **name, nz_error *error);

#endif
