/* A mock GPU that runs on the host, for tests only. It runs the real kernels under the real driver
 * code, and aborts where a GPU would fail or have undefined behaviour. Under AddressSanitizer, host
 * code may not access its memory. It is not thread-safe. */
#ifndef NZ_MOCK_H
#define NZ_MOCK_H

#include "cuda.h"
#include "device.h"

#include <stdbool.h>

typedef struct {
    int64_t capacity;         /* bytes */
    int64_t calls_to_failure; /* the call that counts this down to 0 fails */
    CUstream stream;          /* the stream that every call must use */
    bool wrong_sums;          /* makes the integer GEMM return wrong results */

    int64_t used, uploaded, downloaded; /* bytes */
    int64_t launches;
} mock_state;

extern mock_state mock;

/* The rest is shared among the mock's own files. */
enum { MOCK_FILL_BYTE = 0x7b };
#define REQUIRE(condition) ((condition) ? (void)0 : mock_abort(#condition, __func__))
[[noreturn]] void mock_abort(const char *condition, const char *function);

/* Counts a call that needs a context. Returns true if a failure must be injected. */
bool mock_should_fail(void);
bool mock_should_fail_on(CUstream stream);

bool mock_is_allocated(const void *memory, size_t bytes);
void mock_expose_memory(bool exposed);
void mock_run_kernel(void (*kernel)(const void *), const void *argument, unsigned blocks,
                     unsigned threads, size_t shared_bytes);

#endif
