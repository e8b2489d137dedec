/* Model checkpoints: the axes of their weights, and checkpoints that the caller holds in memory. */
#ifndef NUMZOO_CHECKPOINT_H
#define NUMZOO_CHECKPOINT_H

#include "numzoo/files.h"
#include "numzoo/quantize.h"

/* Sets the reduction axis of the tensors that `glob` matches. The last matching override applies.
 * A NULL glob applies to all other tensors, and treats fused experts as one tensor. */
typedef struct {
    const char *glob;
    int axis;
} nz_axis_override;

typedef struct {
    nz_placement placement; /* with the tensor's random stream, and a seed of 0 */
    bool is_expert_stack;   /* axis 0 indexes experts, each of which is a separate weight */
} nz_tensor_axes;

/* Refuses an override whose glob matches no tensor of the file. */
NZ_API nz_status nz_check_axis_overrides(const nz_tensor_file *file,
                                         const nz_axis_override *overrides, int64_t override_count,
                                         nz_error *error);

/* Infers a tensor's reduction and channel axes from its name and shape, the other tensors of its
 * layer, and the model's config.json. Fails if they are ambiguous and no override applies. */
NZ_API nz_status nz_infer_tensor_axes(const nz_tensor_file *file, int64_t index,
                                      const nz_axis_override *overrides, int64_t override_count,
                                      nz_tensor_axes *axes, nz_error *error);

/* True if `axes` describes fused experts and the format derives a parameter from a whole tensor
 * (a tensor scale, or an `auto` argument), so that each expert needs its own. */
NZ_API bool nz_has_per_expert_parameters(const nz_format *format, const nz_tensor_axes *axes);

/* As nz_round, with such parameters calibrated for each expert. It allocates `out`. */
NZ_API nz_status nz_round_weight(const nz_format *format, const nz_tensor *x,
                                 const nz_tensor_axes *axes, nz_tensor *out, nz_error *error);

typedef struct {
    const char *name;
    nz_dtype type;
    int rank;
    int64_t shape[NZ_MAX_RANK];
    const char *unsupported_type; /* NULL, or the name of a type that nz_dtype lacks */
    bool is_packed;               /* that type holds quantized weights */
    const char *tied_to;          /* NULL, or the name of a tensor that shares its memory */
} nz_tensor_description;

typedef struct {
    const char *name; /* for messages and results files */
    const nz_tensor_description *tensors;
    int64_t tensor_count;
    const char *config_json; /* the text of the model's config.json, or NULL */
    /* Copies the first `size` bytes of tensors[index], in row-major order, to `data`. Returns false
     * on failure. It is called on the thread that uses the file. */
    bool (*read_bytes)(void *context, int64_t index, int64_t size, void *data);
    void *context;
} nz_memory_checkpoint;

/* Presents the caller's tensors as a file. Only `context` must outlive this call. */
NZ_API nz_status nz_tensor_file_open_memory(const nz_memory_checkpoint *checkpoint,
                                            nz_tensor_file **file, nz_error *error);

#endif
