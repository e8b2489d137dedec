#include "cuda/launch/family.h"

#include "cuda/runtime/gpu.h"

#include <string.h>

static_assert(NZ_MAX_ARGUMENT_BYTES - sizeof(nz_device_pass) >= 2560,
              "the manual promises a plugin's state 2.5 KiB");

static_assert(NZ_TYPE_F32 == NZ_F32 && NZ_TYPE_F64 == NZ_F64 && NZ_TYPE_F16 == NZ_F16 &&
              NZ_TYPE_BF16 == NZ_BF16);

nz_device_pass nz_describe_request(const nz_quantize_request *request, const double *outer_scale) {
    const nz_quantize_plan *plan = request->plan;
    const nz_scale_level *level = request->level;
    const nz_traits *traits = &plan->format->traits;
    const nz_tensor *codes = request->codes ? request->codes : request->out;
    return (nz_device_pass){.operation = request->operation,
                            .source = plan->is_uniform && !request->scales.data ? NZ_PARAMS_UNIFORM
                                                                                : NZ_PARAMS_STORED,
                            .x_type = (nz_float_type)request->x.type,
                            .dy_type = request->dy ? (nz_float_type)request->dy->type : 0,
                            .out_type = request->out ? (nz_float_type)request->out->type : 0,
                            .code_size = codes ? (int)nz_dtype_size(codes->type) : 0,
                            .uniform_scale = plan->uniform_scale,
                            .uniform_offset = plan->uniform_offset,
                            .tensor_scale = {request->outer_scale, outer_scale},
                            .has_scales = level->has_scales,
                            .has_offsets = level->has_offsets,
                            .has_zero_points = level->has_offsets && !traits->sharing.threshold,
                            .f32_steps = plan->f32_steps,
                            .needs_generic_path = traits->needs_generic_path,
                            .has_nan = traits->has_nan,
                            .infinity_to_nan = traits->infinity_to_nan,
                            .zero_point_after = plan->format->scaling.zero_point_after,
                            .multiplies_tensor_scale = request->multiplies_outer_scale,
                            .rounding = plan->rounding,
                            .random_bits = plan->format->random_bits,
                            .width = traits->width,
                            .seed = plan->seed,
                            .stream = plan->stream,
                            .limits = nz_get_range_limits(traits)};
}

/* Redirects the field that nz_keep_list recorded, in `state_copy`, to a device copy of the list.
 * Returns that copy, or nullptr. */
static void *relocate_list(const nz_format *format, int index, char *state_copy) {
    const nz_argument *argument = &format->arguments[index];
    const nz_family *family = format->family;
    if (!argument->kept_in) {
        if (argument->list &&
            memmem(format->state, family->state_size, &argument->list, sizeof argument->list))
            nz_gpu_fail("format %s points to the list of its parameter %s; expected its configure "
                        "to store that pointer with nz_keep_list",
                        family->name, family->parameters[index].name);
        return nullptr;
    }
    void *copy = nz_gpu_new_copy(argument->list, argument->count, sizeof(double));
    memcpy(state_copy + ((char *)argument->kept_in - (char *)format->state), &copy, sizeof copy);
    return copy;
}

void nz_launch_family(const nz_format *format, int compute_bits, const char *kernel,
                      int64_t threads, const void *head, size_t head_size) {
    const nz_family *family = format->family;
    alignas(16) char argument[NZ_MAX_ARGUMENT_BYTES] = {};
    if (head_size + family->state_size > sizeof argument) {
        nz_gpu_fail("the state of format %s has %zu bytes, and a kernel takes at most %zu",
                    family->name, family->state_size, sizeof argument - head_size);
        return;
    }
    memcpy(argument, head, head_size);
    memcpy(argument + head_size, format->state, family->state_size);
    void *lists[NZ_MAX_PARAMETERS] = {};
    for (int i = 0; i < family->parameter_count; i++)
        lists[i] = relocate_list(format, i, argument + head_size);
    nz_gpu_launch(family, compute_bits, kernel, threads, 0, argument);
    for (int i = 0; i < family->parameter_count; i++)
        nz_gpu_free(lists[i]);
}

void nz_launch_on_array(const nz_format *format, const char *kernel, nz_array_args args) {
    args.needs_generic_path = format->traits.needs_generic_path;
    nz_launch_family(format, 64, kernel, args.count, &args, sizeof args);
}
