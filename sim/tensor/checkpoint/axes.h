/* The layout of a stored tensor: which of its axes a layer sums over. */
#ifndef NZ_TENSOR_CHECKPOINT_AXES_H
#define NZ_TENSOR_CHECKPOINT_AXES_H

#include "numzoo/checkpoint.h"
#include "tensor/file.h"

typedef enum {
    NZ_LAYOUT_LAST_AXIS,          /* [out, in], embeddings, and tensors that are not weights */
    NZ_LAYOUT_CONV1D,             /* GPT-2's [in, out] */
    NZ_LAYOUT_INPUT_FIRST,        /* [in, out...] */
    NZ_LAYOUT_KERNEL,             /* [out, in, window...] */
    NZ_LAYOUT_DEPTHWISE,          /* [channels, 1, window...] */
    NZ_LAYOUT_TRANSPOSED_KERNEL,  /* [in, out, window...] */
    NZ_LAYOUT_HWIO,               /* [window..., in, out] */
    NZ_LAYOUT_HWIO_DEPTHWISE,     /* [window..., channels, multiplier] or [window..., 1, out] */
    NZ_LAYOUT_HWOI,               /* [window..., out, in] */
    NZ_LAYOUT_OHWI,               /* [out, window..., in] */
    NZ_LAYOUT_EXPERTS,            /* [experts, out, in] */
    NZ_LAYOUT_EXPERTS_TRANSPOSED, /* [experts, in, out] */
    NZ_LAYOUT_OVERRIDDEN,
    NZ_LAYOUT_AMBIGUOUS,
    NZ_LAYOUT_COUNT
} nz_weight_layout;

/* axes.c */
nz_weight_layout nz_infer_weight_layout(const nz_tensor_file *file, const nz_file_entry *entry);
nz_placement nz_get_layout_placement(nz_weight_layout layout, const nz_tensor *shape);
const char *nz_describe_weight_layout(nz_weight_layout layout);

/* As nz_infer_tensor_axes, and also gives the layout. */
nz_status nz_resolve_tensor_axes(const nz_tensor_file *file, int64_t index,
                                 const nz_axis_override *overrides, int64_t override_count,
                                 nz_tensor_axes *axes, nz_weight_layout *layout, nz_error *error);

/* expert_layout.c */
bool nz_is_expert_stack(const nz_file_entry *entry);
nz_weight_layout nz_infer_expert_layout(const nz_tensor_file *file, const nz_file_entry *entry);

#endif
