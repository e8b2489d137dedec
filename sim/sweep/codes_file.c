/* A quantized tensor as an HDF5 file. */
#include "base/memory.h"
#include "base/scope.h"
#include "format/format.h"
#include "numzoo/sweep.h"
#include "tensor/hdf5_file.h"

#include <string.h>

constexpr int SCHEMA_VERSION = 1;

/* Writes or reads the numeric attributes. Returns the name of the first that fails, or nullptr. */
static const char *transfer_numeric_attributes(hid_t file, nz_quantized *quantized, bool writing) {
    nz_placement *placement = &quantized->placement;
    const struct {
        const char *name;
        hid_t type;
        void *value;
    } numbers[] = {
        {"axis", H5T_NATIVE_INT, &placement->axis},
        {"reduced_axes", H5T_NATIVE_UINT32, &placement->reduced},
        {"tile_axis", H5T_NATIVE_INT, &placement->tile_axis},
        {"groups", H5T_NATIVE_INT64, &placement->groups},
        {"seed", H5T_NATIVE_UINT64, &placement->seed},
        {"stream", H5T_NATIVE_UINT64, &placement->stream},
        {"tensor_scale", H5T_NATIVE_DOUBLE, &quantized->tensor_scale},
        {"bits_per_value", H5T_NATIVE_DOUBLE, &quantized->bits_per_value},
    };
    for (int i = 0; i < NZ_COUNT(numbers); i++)
        if (!(writing ? nz_h5_set(file, numbers[i].name, numbers[i].type, numbers[i].value)
                      : nz_h5_get(file, numbers[i].name, numbers[i].type, numbers[i].value)))
            return numbers[i].name;
    return nullptr;
}

/* The attribute `shape` is present if the codes are packed, and so have another shape. */
static bool write_shape(hid_t file, const nz_quantized *quantized) {
    const nz_tensor *codes = &quantized->codes;
    const hsize_t rank = (hsize_t)quantized->rank;
    if (quantized->rank == codes->rank &&
        memcmp(quantized->shape, codes->shape, rank * sizeof *codes->shape) == 0)
        return true;
    NZ_HID space = rank <= NZ_MAX_RANK ? H5Screate_simple(1, &rank, nullptr) : H5I_INVALID_HID;
    NZ_HID attribute = H5Acreate2(file, "shape", H5T_STD_I64LE, space, H5P_DEFAULT, H5P_DEFAULT);
    return H5Awrite(attribute, H5T_NATIVE_INT64, quantized->shape) >= 0;
}

static nz_status read_shape(hid_t file, nz_quantized *quantized, nz_error *error) {
    quantized->rank = quantized->codes.rank;
    memcpy(quantized->shape, quantized->codes.shape, sizeof quantized->shape);
    if (H5Aexists(file, "shape") <= 0)
        return NZ_OK;
    NZ_HID attribute = H5Aopen(file, "shape", H5P_DEFAULT);
    NZ_HID space = H5Aget_space(attribute);
    const hssize_t rank = H5Sget_simple_extent_npoints(space);
    if (rank < 0 || rank > NZ_MAX_RANK ||
        H5Aread(attribute, H5T_NATIVE_INT64, quantized->shape) < 0)
        return nz_bad_input(error,
                            "the attribute 'shape' has %lld entries: expected at most %d integers",
                            (long long)rank, NZ_MAX_RANK);
    quantized->rank = (int)rank;
    return NZ_OK;
}

nz_status nz_quantized_save(const char *path, const nz_quantized *quantized, nz_error *error) {
    NZ_ENTRY_SCOPE;
    NZ_SCOPED(nz_h5_discard) nz_h5_writer writer = {};
    NZ_TRY(nz_h5_begin(path, SCHEMA_VERSION, &writer, error));
    hid_t file = writer.file;
    nz_quantized view = *quantized;
    bool written =
        nz_h5_set_text(file, "spec", view.spec) &&
        nz_h5_set_text(file, "type", nz_dtype_name(view.type)) &&
        !transfer_numeric_attributes(file, &view, true) && write_shape(file, &view) &&
        nz_h5_write_tensor(file, "codes", &view.codes) &&
        (!view.scales.data || nz_h5_write_tensor(file, "scales", &view.scales)) &&
        (!view.zero_points.data || nz_h5_write_tensor(file, "zero_points", &view.zero_points));
    NZ_TRY(nz_h5_check_written(&writer, written, error));
    return nz_h5_commit(&writer, error);
}

static nz_status read_quantized(hid_t file, nz_quantized *quantized, nz_error *error) {
    NZ_SCOPED(nz_malloc_cleanup) char *type = nullptr;
    const char *missing = !nz_h5_get_text(file, "spec", &quantized->spec) ? "spec"
                          : !nz_h5_get_text(file, "type", &type)          ? "type"
                                                                          : nullptr;
    if (!missing)
        missing = transfer_numeric_attributes(file, quantized, false);
    if (missing)
        return nz_bad_input(error, "the attribute '%s' is missing or of the wrong type", missing);
    nz_upgrade_stored_spec(quantized->spec);
    quantized->type = strcmp(type, nz_dtype_name(NZ_F32)) == 0 ? NZ_F32 : NZ_F64;
    if (strcmp(type, nz_dtype_name(quantized->type)) != 0)
        return nz_bad_input(error, "type is '%.80s' (allowed: binary32, binary64)", type);
    NZ_TRY(nz_h5_read_tensor(file, "codes", &quantized->codes, error));
    NZ_TRY(read_shape(file, quantized, error));
    if (H5Lexists(file, "scales", H5P_DEFAULT) > 0)
        NZ_TRY(nz_h5_read_tensor(file, "scales", &quantized->scales, error));
    if (H5Lexists(file, "zero_points", H5P_DEFAULT) > 0)
        NZ_TRY(nz_h5_read_tensor(file, "zero_points", &quantized->zero_points, error));
    return NZ_OK;
}

nz_status nz_quantized_load(const char *path, nz_quantized *quantized, nz_error *error) {
    NZ_ENTRY_SCOPE;
    NZ_HID file = 0;
    NZ_TRY(nz_h5_open(path, "codes", "numzoo quantize", SCHEMA_VERSION, &file, error));
    NZ_SCOPED(nz_quantized_free) nz_quantized loaded = {};
    NZ_TRY(nz_add_error_context(read_quantized(file, &loaded, error), error, "%s", path));
    *quantized = loaded;
    loaded = (nz_quantized){};
    return NZ_OK;
}
