/* Fused experts, [experts, rows, columns], as separate weights. */
#ifndef NZ_QUANTIZE_EXPERTS_H
#define NZ_QUANTIZE_EXPERTS_H

#include "numzoo/checkpoint.h"

/* A view of one expert. It keeps axis 0, with size 1, so that axis numbers stay valid. */
nz_tensor nz_get_expert_view(const nz_tensor *stack, int64_t expert);

/* The stack's placement, with a random stream for that expert. */
nz_placement nz_get_expert_placement(const nz_placement *stack_placement, int64_t expert);

#endif
