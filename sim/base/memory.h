/* Large buffers. A sweep allocates the same sizes at every point, so freed buffers are pooled:
 * page faults on new memory cost more than quantizing the values in it. */
#ifndef NZ_BASE_MEMORY_H
#define NZ_BASE_MEMORY_H

#include "base/error.h"

/* Allocates `count` uninitialised items, aligned to 64 bytes. Returns nullptr on failure. */
NZ_BACKEND_API void *nz_buffer_new(int64_t count, size_t size);
NZ_BACKEND_API void nz_buffer_free(void *buffer);

/* Whether `size` more bytes fit the process's memory limits with a reserve left over. The reserve
 * is for stack growth and for the small allocations of GMP, GSL, HDF5 and libgomp, which end the
 * process when one fails. */
bool nz_can_allocate(size_t size);

/* Fails unless that reserve is available. It makes system calls, so it is not for small calls. */
nz_status nz_check_memory_reserve(nz_error *error);

/* Makes the array at `address`, which has `count` items, large enough for one more. Its capacity
 * doubles whenever `count` is a power of two, so it must grow only through this function. */
[[nodiscard]] bool nz_grow_array(void *address, int64_t count, size_t item_size);

/* For NZ_SCOPED, on a pointer from nz_buffer_new and on one from malloc. */
NZ_BACKEND_API void nz_buffer_cleanup(void *address);
void nz_malloc_cleanup(void *address);

#endif
