/* A family's functions applied to each entry of a binary64 array. Part of kernels.h. */

typedef struct {
    nz_array_args array;
    format f;
} nz_array_kernel_args;

#ifndef NZ_SCALES_ITSELF
NZ_DEVICE void nz_round_entries(const nz_array_kernel_args *args) {
    const nz_array_args *array = &args->array;
    nz_rounder r =
        nz_make_device_rounder(array->rounding, array->random_bits, array->needs_generic_path);
    for (int64_t i = nz_get_global_thread_index(); i < array->count; i += nz_get_grid_stride()) {
        r = array->words ? nz_with_random_word(r, array->words[i]) : r;
        array->to[i] = round_value(&args->f, array->from[i], r);
    }
}

NZ_KERNEL(nz_round_array, 2, nz_array_kernel_args, nz_round_entries)
#endif

#ifdef NZ_CHOOSES
/* Takes each block's statistic to its scale and offset. */
NZ_DEVICE void nz_choose_for_blocks(const nz_array_kernel_args *args) {
    const nz_array_args *array = &args->array;
    for (int64_t i = nz_get_global_thread_index(); i < array->count; i += nz_get_grid_stride()) {
        double offset;
        choose(&args->f, array->from[i], array->to + i, &offset);
        if (array->offsets)
            array->offsets[i] = offset;
    }
}

NZ_KERNEL(nz_choose, 2, nz_array_kernel_args, nz_choose_for_blocks)
#endif
