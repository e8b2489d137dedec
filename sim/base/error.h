/* Creating and propagating errors. */
#ifndef NZ_BASE_ERROR_H
#define NZ_BASE_ERROR_H

#include "numzoo/status.h"

/* Exports an internal function to loadable back ends. It is not for other programs. */
#define NZ_BACKEND_API [[gnu::visibility("default")]]

#define NZ_PRINTF(text, first) __attribute__((format(printf, text, first)))
#define NZ_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define NZ_MIN(a, b) ((a) < (b) ? (a) : (b))
#define NZ_MAX(a, b) ((a) > (b) ? (a) : (b))

/* Calls `release` with the variable's address when it leaves scope, so NZ_TRY leaks nothing. */
#define NZ_SCOPED(release) __attribute__((cleanup(release), unused))

#define NZ_TRY(call)                                                                               \
    do {                                                                                           \
        nz_status tried_status = (call);                                                           \
        if (tried_status != NZ_OK)                                                                 \
            return tried_status;                                                                   \
    } while (0)

NZ_BACKEND_API void nz_set_message(nz_error *error, const char *format, ...) NZ_PRINTF(2, 3);

/* Macros, so that the compiler and the static analyser see the returned status. */
#define nz_bad_input(error, ...) (nz_set_message(error, __VA_ARGS__), NZ_BAD_INPUT)
#define nz_failed(error, ...) (nz_set_message(error, __VA_ARGS__), NZ_FAILED)
#define nz_out_of_memory(error) nz_failed(error, "out of memory")

/* If `status` is a failure, puts "context: " before its message. Returns `status`. */
nz_status nz_add_error_context(nz_status status, nz_error *error, const char *format, ...)
    NZ_PRINTF(3, 4);

#endif
