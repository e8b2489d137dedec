/* Allocating, moving and copying tensors in any back end's memory. */
#ifndef NZ_BACKEND_MEMORY_H
#define NZ_BACKEND_MEMORY_H

#include "backend/backend.h"

/* As nz_tensor_new, in the same memory as `like`. */
NZ_BACKEND_API nz_status nz_tensor_new_like(const nz_tensor *like, nz_dtype type, int rank,
                                            const int64_t *shape, nz_tensor *tensor,
                                            nz_error *error);

/* As nz_tensor_view, for `data` in the same memory as `like`. */
nz_tensor nz_tensor_view_like(const nz_tensor *like, void *data, nz_dtype type, int rank,
                              const int64_t *shape);
bool nz_share_memory_location(const nz_tensor *a, const nz_tensor *b);

/* Replaces `tensor` with a copy of the same type and strides, unless it is already in that memory.
 */
nz_status nz_tensor_move_to(const nz_backend *backend, nz_tensor *tensor, nz_error *error);
nz_status nz_tensor_move_to_host(nz_tensor *tensor, nz_error *error);
nz_status nz_tensor_move_like(const nz_tensor *like, nz_tensor *tensor, nz_error *error);

/* Sets `fits` if the thread's back end has `bytes` of free memory in addition to its workspaces. */
nz_status nz_check_free_memory(double bytes, bool *fits, nz_error *error);

/* Moves a tensor that will be read many times to the thread's back end, if it fits. */
nz_status nz_prefetch_tensor(nz_tensor *tensor, nz_error *error);

/* Moves all the tensors to the thread's back end, if one of them is there already or if it has
 * `bytes` of free memory. */
nz_status nz_colocate_tensors(nz_tensor *tensors, int count, double bytes, nz_error *error);

/* As nz_tensor_dense, but it borrows row-major bfloat16 too, and binary16 if the back end reads
 * that. They cost less to widen as they are read than to copy. */
nz_status nz_tensor_compact(const nz_tensor *source, nz_tensor *compact, nz_error *error);

/* Allocates `copy` in the shape and the memory of `from`, and calls nz_copy_tensor. */
nz_status nz_tensor_new_copy(const nz_tensor *from, nz_copy_options options, nz_dtype type,
                             nz_tensor *copy, nz_error *error);

/* Calls copy_tensor of the back end that holds both tensors, unless `to` is empty. */
nz_status nz_copy_tensor(const nz_tensor *from, nz_copy_options options, const nz_tensor *to,
                         nz_error *error);

#endif
