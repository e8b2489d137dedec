/* The weights of a quantized checkpoint, and the tensors stored beside them. */
#ifndef NZ_TENSOR_CHECKPOINT_QUANTIZED_H
#define NZ_TENSOR_CHECKPOINT_QUANTIZED_H

#include "tensor/file.h"

/* A tensor's role, inferred from its name. */
typedef enum {
    NZ_ROLE_OTHER,
    NZ_ROLE_SCALE,
    NZ_ROLE_QUANTIZATION_PARAMETER, /* zero points, codebooks and group indices */
    NZ_ROLE_BIAS,
    NZ_ROLE_TABLE /* rotary and similar tables, which are computed and not learned */
} nz_tensor_role;

/* roles.c */
nz_tensor_role nz_get_tensor_role(const nz_file_entry *entry);

/* A tensor of the entry's module whose name suggests a scale of the weights, and not of the
 * activations; or nullptr. */
const nz_file_entry *nz_find_scale_like_sibling(const nz_tensor_file *file,
                                                const nz_file_entry *entry);

/* packed.c. Sets `packing`, `packed_value_count` and `unreadable` of each packed weight. */
void nz_mark_packed_weights(nz_tensor_file *file);

/* True for an integer matrix that has no scale but is named or placed as a weight is. */
bool nz_is_integer_weight(const nz_tensor_file *file, const nz_file_entry *entry);

/* scales.c. Marks packed weights, and sets `scale` of each 8-bit weight that has one, or
 * `unreadable` if it does not fit. `is_partial` says that the file is one shard of a checkpoint. */
nz_status nz_identify_quantized_weights(nz_tensor_file *file, bool is_partial, nz_error *error);

/* The entry with one of the known names for this weight's scale, or nullptr. */
const nz_file_entry *nz_find_weight_scale(const nz_tensor_file *file, const nz_file_entry *weight);

/* scale_shape.c. Fills the shapes of `link`. False if the scale's shape does not fit the weight. */
bool nz_match_scale_shape(const nz_tensor_file *file, const nz_file_entry *entry,
                          const nz_tensor *scale, nz_weight_scale *link);

#endif
