/* A tensor's axes: those that the user requests, or else those of its inferred layout. */
#include "base/memory.h"
#include "base/scope.h"
#include "tensor/checkpoint/axes.h"

#include <fnmatch.h>
#include <string.h>

static bool matches_glob(const char *glob, const char *name) {
    /* HDF5's tools show names with a leading slash. */
    glob += *glob == '/' && *name != '/';
    return strcmp(glob, name) == 0 || fnmatch(glob, name, 0) == 0;
}

nz_status nz_check_axis_overrides(const nz_tensor_file *file, const nz_axis_override *overrides,
                                  int64_t override_count, nz_error *error) {
    NZ_ENTRY_SCOPE;
    for (int64_t i = 0; i < override_count; i++) {
        if (!overrides[i].glob)
            continue;
        NZ_SCOPED(nz_malloc_cleanup) int64_t *indices = nullptr;
        int64_t match_count;
        NZ_TRY(nz_add_error_context(
            nz_tensor_file_match(file, overrides[i].glob, &indices, &match_count, error), error,
            "axis '%.80s=%d'", overrides[i].glob, overrides[i].axis));
    }
    return NZ_OK;
}

static const nz_axis_override *find_override(const char *name, const nz_axis_override *overrides,
                                             int64_t override_count) {
    const nz_axis_override *fallback = nullptr;
    for (int64_t i = override_count - 1; i >= 0; i--) {
        if (overrides[i].glob && matches_glob(overrides[i].glob, name))
            return &overrides[i];
        if (!overrides[i].glob && !fallback)
            fallback = &overrides[i];
    }
    return fallback;
}

/* The name with `*` for each numeric component, so that it matches the tensor in every layer. */
static void add_layer_glob(nz_text *glob, const char *name) {
    while (*name) {
        size_t length = strcspn(name, "./");
        if (length > 0 && strspn(name, "0123456789") == length)
            nz_text_add(glob, "*");
        else
            nz_text_add(glob, "%.*s", (int)length, name);
        name += length;
        if (*name)
            nz_text_add(glob, "%c", *name++);
    }
}

static nz_status reject_ambiguous_axis(const nz_tensor_file *file, const nz_file_entry *entry,
                                       nz_error *error) {
    NZ_SCOPED(nz_text_free) nz_text glob = {};
    add_layer_glob(&glob, entry->name);
    const char *choices = entry->layout.rank == 2 ? "1 for [out, in], or 0 for [in, out]"
                          : nz_is_expert_stack(entry)
                              ? "2 for [experts, out, in], or 1 for [experts, in, out]"
                              : "1 for [out, in, window], or 2 for [count, out, in]";
    return nz_bad_input(error,
                        "%s: tensor '%.200s' of shape %s: the reduction axis is ambiguous; pass "
                        "--axis GLOB=N, where GLOB is such as '%.200s' and N is %s",
                        file->path, entry->name, nz_shape_to_text(&entry->layout).chars,
                        nz_text_chars(&glob), choices);
}

nz_status nz_resolve_tensor_axes(const nz_tensor_file *file, int64_t index,
                                 const nz_axis_override *overrides, int64_t override_count,
                                 nz_tensor_axes *axes, nz_weight_layout *layout, nz_error *error) {
    const nz_file_entry *entry = &file->entries[index];
    const nz_axis_override *override = find_override(entry->name, overrides, override_count);
    *layout = nz_infer_weight_layout(file, entry);
    if (!override && *layout == NZ_LAYOUT_AMBIGUOUS)
        return reject_ambiguous_axis(file, entry, error);
    *axes = (nz_tensor_axes){nz_get_layout_placement(*layout, &entry->layout),
                             nz_is_expert_stack(entry)};
    if (override) {
        int axis = override->axis < 0 ? override->axis + entry->layout.rank : override->axis;
        /* A glob that confirms a kernel's reduction axis keeps its channel axes. */
        if (!override->glob || axis != axes->placement.axis)
            axes->placement = (nz_placement){.axis = override->axis};
        axes->is_expert_stack &= override->glob && axis != 0;
        *layout = NZ_LAYOUT_OVERRIDDEN;
    }
    axes->placement.stream = *entry->name ? nz_stream_of(entry->name) : 0;
    return NZ_OK;
}

nz_status nz_infer_tensor_axes(const nz_tensor_file *file, int64_t index,
                               const nz_axis_override *overrides, int64_t override_count,
                               nz_tensor_axes *axes, nz_error *error) {
    NZ_ENTRY_SCOPE;
    NZ_TRY(nz_check_tensor_index(file, index, error));
    nz_weight_layout layout;
    return nz_resolve_tensor_axes(file, index, overrides, override_count, axes, &layout, error);
}
