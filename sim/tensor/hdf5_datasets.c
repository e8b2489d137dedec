/* The datasets of any HDF5 file, as tensors named by their paths. */
#include "tensor/hdf5_file.h"
#include "tensor/readers.h"

#include <string.h>

bool nz_is_hdf5(const char *path) {
    NZ_HID access = nz_h5_create_file_access();
#if H5_VERSION_GE(1, 12, 0)
    return H5Fis_accessible(path, access) > 0;
#else
    return H5Fis_hdf5(path) > 0;
#endif
}

static bool find_float_type(hid_t stored, nz_file_entry *entry) {
    static const struct {
        size_t size, fraction_bits, bias;
        nz_dtype type;
    } types[] = {
        {4, 23, 127, NZ_F32}, {8, 52, 1023, NZ_F64}, {2, 10, 15, NZ_F16}, {2, 7, 127, NZ_BF16}};
    size_t sign_position, exponent_position, exponent_bits, fraction_position, fraction_bits = 0;
    H5Tget_fields(stored, &sign_position, &exponent_position, &exponent_bits, &fraction_position,
                  &fraction_bits);
    for (int i = 0; i < NZ_COUNT(types); i++)
        if (H5Tget_size(stored) == types[i].size && fraction_bits == types[i].fraction_bits &&
            H5Tget_ebias(stored) == types[i].bias) {
            entry->layout.type = types[i].type;
            return true;
        }
    return false;
}

/* h5py stores booleans as an enumeration of bytes. */
static bool find_type(hid_t stored, nz_file_entry *entry) {
    H5T_class_t class = H5Tget_class(stored);
    size_t size = H5Tget_size(stored);
    entry->swapped = H5Tget_order(stored) == (NZ_BIG_ENDIAN ? H5T_ORDER_LE : H5T_ORDER_BE);
    if (class == H5T_FLOAT)
        return find_float_type(stored, entry);
    if ((class != H5T_INTEGER && class != H5T_ENUM) || H5Tget_precision(stored) != 8 * size)
        return false;
    nz_dtype first = H5Tget_sign(stored) == H5T_SGN_NONE ? NZ_U8 : NZ_I8;
    for (nz_dtype type = first; type < first + 4; type++)
        if (nz_dtype_size(type) == size) {
            entry->layout.type = type;
            return true;
        }
    return false;
}

static nz_status describe_dataset(hid_t dataset, nz_file_entry *entry, nz_error *error) {
    entry->is_external = nz_h5_check_storage(dataset, error) != NZ_OK;
    if (entry->is_external)
        return NZ_BAD_INPUT;
    NZ_HID stored = H5Dget_type(dataset);
    if (!find_type(stored, entry))
        return nz_bad_input(error,
                            "its type, of %zu bytes in HDF5 class %d, is not read (allowed: floats "
                            "of 16, 32 or 64 bits, integers, bool)",
                            H5Tget_size(stored), (int)H5Tget_class(stored));
    nz_tensor layout;
    NZ_TRY(nz_h5_read_layout(dataset, entry->layout.type, &layout, error));
    NZ_TRY(nz_set_entry_layout(entry, layout, error));
    /* Only a contiguous dataset that has been written has an offset. */
    haddr_t offset = H5Dget_offset(dataset), file_size = (haddr_t)entry->holder->opened.st_size;
    entry->needs_archive_reader = H5Dget_storage_size(dataset) != (hsize_t)entry->bytes ||
                                  offset > file_size || (haddr_t)entry->bytes > file_size - offset;
    entry->offset = entry->needs_archive_reader ? 0 : (int64_t)offset;
    return NZ_OK;
}

/* Selects the first `count` values in row-major order: at most one hyperslab for each axis. */
static bool select_prefix(hid_t space, const nz_tensor *layout, int64_t count) {
    hsize_t start[NZ_MAX_RANK] = {}, extent[NZ_MAX_RANK];
    for (int axis = 0; axis < layout->rank; axis++)
        extent[axis] = (hsize_t)layout->shape[axis];
    bool selected = H5Sselect_none(space) >= 0;
    for (int axis = 0; axis < layout->rank; axis++) {
        extent[axis] = (hsize_t)(count / layout->strides[axis]);
        count %= layout->strides[axis];
        if (extent[axis] > 0)
            selected &=
                H5Sselect_hyperslab(space, H5S_SELECT_OR, start, nullptr, extent, nullptr) >= 0;
        start[axis] = extent[axis];
        extent[axis] = 1;
    }
    return selected;
}

/* In the stored type, so that HDF5 converts nothing. */
static nz_status read_data(const nz_file_entry *entry, int64_t size, void *data, nz_error *error) {
    NZ_HID dataset = H5Dopen2(entry->holder->archive.hdf5, entry->name, H5P_DEFAULT);
    NZ_HID stored = H5Dget_type(dataset);
    NZ_HID space = H5Dget_space(dataset);
    int64_t bytes = H5Sget_simple_extent_npoints(space) * (int64_t)H5Tget_size(stored);
    hsize_t count = (hsize_t)size / nz_dtype_size(entry->layout.type);
    NZ_HID memory_space = size == bytes ? H5Scopy(space) : H5Screate_simple(1, &count, nullptr);
    if (bytes != entry->bytes ||
        (size < bytes && !select_prefix(space, &entry->layout, (int64_t)count)) ||
        H5Dread(dataset, stored, memory_space, space, H5P_DEFAULT, data) < 0)
        return nz_bad_input(error, "HDF5 cannot read it; the file is damaged, or needs a filter "
                                   "such as lzf that is not installed (gzip always is)");
    return NZ_OK;
}

static void close_archive(nz_tensor_file *file) {
    H5Fclose(file->archive.hdf5);
}

typedef struct {
    nz_tensor_file *file;
    nz_error *error;
} visit_context;

/* Returns an nz_status, so that a failure, which is positive, stops the iteration. */
static herr_t add_linked_dataset(hid_t group, const char *name, const H5L_info_t *link,
                                 void *context) {
    const visit_context *visit = context;
    if (link->type != H5L_TYPE_HARD) /* a soft link is an alias; an external one leaves the file */
        return NZ_OK;
    NZ_HID object = H5Oopen(group, name, H5P_DEFAULT);
    if (object < 0)
        return nz_bad_input(visit->error, "'%.200s' is damaged", name);
    if (H5Iget_type(object) != H5I_DATASET)
        return NZ_OK;
    nz_file_entry *entry;
    nz_error reason;
    NZ_TRY(nz_add_entry(visit->file, name, strlen(name), &entry, visit->error));
    if (describe_dataset(object, entry, &reason) != NZ_OK)
        entry->unreadable = nz_add_string(&visit->file->strings, "%s", reason.message);
    return NZ_OK;
}

nz_status nz_hdf5_read_contents(nz_tensor_file *file, nz_error *error) {
    NZ_TRY(nz_h5_open_read_only(file->path, &file->archive.hdf5, error));
    file->read_archive = read_data;
    file->close_archive = close_archive;
    herr_t result = H5Lvisit(file->archive.hdf5, H5_INDEX_NAME, H5_ITER_NATIVE, add_linked_dataset,
                             &(visit_context){file, error});
    if (result < 0)
        return nz_bad_input(error, "the HDF5 file is damaged, truncated, or still being written");
    return (nz_status)result;
}
