#include "tensor/hdf5_file.h"

#include "base/memory.h"
#include "tensor/input.h"
#include "tensor/tensor.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

void nz_h5_release(hid_t *id) {
    int saved_errno = errno; /* it may describe an unreported failure */
    if (*id > 0)
        H5Idec_ref(*id);
    *id = 0;
    errno = saved_errno;
}

hid_t nz_h5_create_file_access(void) {
    /* HDF5's exit handler crashes on a file that could not be closed, as on a full disk. */
    H5dont_atexit();
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    /* Files are never changed in place, and cluster file systems often have no locks. */
    H5Pset_file_locking(access, false, true);
    return access;
}

nz_status nz_h5_begin(const char *path, int64_t schema_version, nz_h5_writer *writer,
                      nz_error *error) {
    NZ_TRY(nz_check_memory_reserve(error));
    NZ_TRY(nz_output_begin(path, &writer->output, error));
    NZ_HID access = nz_h5_create_file_access();
    writer->file = H5Fcreate(writer->output.temporary, H5F_ACC_TRUNC, H5P_DEFAULT, access);
    return nz_h5_check_written(
        writer,
        writer->file > 0 &&
            nz_h5_set(writer->file, "schema_version", H5T_NATIVE_INT64, &schema_version) &&
            nz_h5_set_text(writer->file, "version", nz_version()),
        error);
}

nz_status nz_h5_check_written(const nz_h5_writer *writer, bool succeeded, nz_error *error) {
    if (succeeded)
        return NZ_OK;
    return nz_failed(error, "cannot write %s: %s", writer->output.path.chars,
                     errno ? strerror(errno) : "HDF5 failed");
}

nz_status nz_h5_commit(nz_h5_writer *writer, nz_error *error) {
    NZ_TRY(nz_h5_check_written(writer, H5Fflush(writer->file, H5F_SCOPE_LOCAL) >= 0, error));
    herr_t closed = H5Fclose(writer->file);
    writer->file = 0;
    NZ_TRY(nz_h5_check_written(writer, closed >= 0, error));
    return nz_output_commit(&writer->output, error);
}

void nz_h5_discard(nz_h5_writer *writer) {
    nz_h5_release(&writer->file);
    nz_output_discard(&writer->output);
}

/* HDF5 takes a file lock, and a writer also sets a flag in a version 3 superblock. */
static herr_t detect_lock_error(unsigned, const H5E_error2_t *record, void *is_locked) {
    *(bool *)is_locked |= record->min_num == H5E_CANTLOCKFILE ||
                          (record->desc && strstr(record->desc, "already open for write"));
    return 0;
}

nz_status nz_h5_open_read_only(const char *path, hid_t *file, nz_error *error) {
    NZ_TRY(nz_check_memory_reserve(error));
    NZ_HID access = nz_h5_create_file_access();
    /* libhdf5 shares one handle among the opens of a file with the same driver, and refuses those
     * whose locking flags differ. h5py uses the default driver, and the log driver without
     * flags does the same POSIX I/O under another identity. */
    H5Pset_fapl_log(access, nullptr, 0, 0);
    *file = H5Fopen(path, H5F_ACC_RDONLY, access);
    if (*file > 0)
        return NZ_OK;
    bool is_locked = false;
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, detect_lock_error, &is_locked);
    if (is_locked)
        return nz_failed(error, "the HDF5 file is locked by a program that has it open for "
                                "writing, such as h5py; close it there, or run h5clear -s on it "
                                "if that program crashed");
    return nz_bad_input(error, "the HDF5 file is damaged, truncated, or still being written");
}

nz_status nz_h5_check_storage(hid_t dataset, nz_error *error) {
    NZ_HID properties = H5Dget_create_plist(dataset);
    const char *kind = H5Pget_layout(properties) == H5D_VIRTUAL ? "a virtual dataset"
                       : H5Pget_external_count(properties) > 0  ? "a dataset with external storage"
                                                                : nullptr;
    if (kind)
        return nz_bad_input(error,
                            "%s is not read, because its data is in other files; copy it into an "
                            "ordinary dataset",
                            kind);
    return NZ_OK;
}

static herr_t reject_external_link(const char *, const char *, const char *, const char *,
                                   unsigned *, hid_t, void *is_external) {
    *(bool *)is_external = true;
    return -1;
}

nz_status nz_h5_open_dataset(hid_t file, const char *name, hid_t *dataset, nz_error *error) {
    bool is_external = false;
    NZ_HID access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_elink_cb(access, reject_external_link, &is_external);
    *dataset = H5Dopen2(file, name, access);
    if (is_external)
        return nz_bad_input(
            error, "'%s': an external link is not followed; copy its target into this file", name);
    if (*dataset < 0)
        return nz_bad_input(error, "'%s' is missing, or is not a dataset", basename(name));
    return nz_add_error_context(nz_h5_check_storage(*dataset, error), error, "'%s'", name);
}

nz_status nz_h5_open(const char *path, const char *content, const char *writer_command,
                     int64_t schema_version, hid_t *file, nz_error *error) {
    int descriptor;
    int64_t found;
    NZ_TRY(nz_open_input(path, &descriptor, &(struct stat){},
                         error)); /* to report the errno message */
    close(descriptor);
    nz_status status = nz_h5_open_read_only(path, file, error);
    if (status == NZ_FAILED)
        return nz_add_error_context(status, error, "%s", path);
    if (status != NZ_OK || H5Lexists(*file, content, H5P_DEFAULT) <= 0 ||
        !nz_h5_get(*file, "schema_version", H5T_NATIVE_INT64, &found))
        return nz_bad_input(error, "%s: not a whole HDF5 file of %s, as %s writes", path, content,
                            writer_command);
    if (found < 1 || found > schema_version)
        return nz_bad_input(error, "%s: schema_version is %" PRId64 " (allowed: 1 to %" PRId64 ")",
                            path, found, schema_version);
    return NZ_OK;
}

hid_t nz_h5_text_type(void) {
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, H5T_VARIABLE);
    H5Tset_cset(type, H5T_CSET_UTF8);
    return type;
}

hid_t nz_h5_text_type_like(hid_t stored) {
    if (H5Tis_variable_str(stored) <= 0)
        return H5I_INVALID_HID;
    hid_t type = nz_h5_text_type();
    H5Tset_cset(type, H5Tget_cset(stored)); /* HDF5 does not convert ASCII to UTF-8 */
    return type;
}

bool nz_h5_set(hid_t object, const char *name, hid_t type, const void *value) {
    NZ_HID space = H5Screate(H5S_SCALAR);
    NZ_HID attribute = H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    return H5Awrite(attribute, type, value) >= 0;
}

bool nz_h5_set_text(hid_t object, const char *name, const char *text) {
    NZ_HID type = nz_h5_text_type();
    return nz_h5_set(object, name, type, &text);
}

bool nz_h5_get(hid_t object, const char *name, hid_t type, void *value) {
    NZ_HID attribute = H5Aopen(object, name, H5P_DEFAULT);
    NZ_HID space = H5Aget_space(attribute);
    return H5Sget_simple_extent_npoints(space) == 1 && H5Aread(attribute, type, value) >= 0;
}

bool nz_h5_get_text(hid_t object, const char *name, char **text) {
    NZ_HID attribute = H5Aopen(object, name, H5P_DEFAULT);
    NZ_HID stored = H5Aget_type(attribute);
    NZ_HID type = nz_h5_text_type_like(stored);
    char *read = nullptr;
    if (!nz_h5_get(object, name, type, &read))
        return false;
    *text = strdup(read ? read : "");
    H5free_memory(read);
    return *text != nullptr;
}

bool nz_h5_write(hid_t parent, const char *name, hid_t type, int rank, const int64_t *shape,
                 const void *data) {
    hsize_t extents[NZ_MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        extents[axis] = (hsize_t)shape[axis];
    NZ_HID space = H5Screate_simple(rank, extents, nullptr);
    hid_t dataset = H5Dcreate2(parent, name, type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    bool written = H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, data) >= 0;
    return H5Dclose(dataset) >= 0 && written; /* closing writes what was buffered */
}

static hid_t get_native_type(nz_dtype type) {
    return type == NZ_U8    ? H5T_NATIVE_UINT8
           : type == NZ_U16 ? H5T_NATIVE_UINT16
           : type == NZ_U32 ? H5T_NATIVE_UINT32
                            : H5T_NATIVE_DOUBLE;
}

bool nz_h5_write_tensor(hid_t parent, const char *name, const nz_tensor *tensor) {
    return nz_h5_write(parent, name, get_native_type(tensor->type), tensor->rank, tensor->shape,
                       tensor->data);
}

nz_status nz_h5_read_layout(hid_t dataset, nz_dtype type, nz_tensor *layout, nz_error *error) {
    NZ_HID space = H5Dget_space(dataset);
    hsize_t extents[H5S_MAX_RANK];
    int64_t shape[H5S_MAX_RANK];
    int rank = H5Sget_simple_extent_dims(space, extents, nullptr);
    if (rank < 0 || H5Sget_simple_extent_type(space) == H5S_NULL)
        return nz_bad_input(error, "its dataspace is null or unreadable; expected an array");
    for (int axis = 0; axis < rank; axis++)
        shape[axis] = (int64_t)extents[axis];
    *layout = nz_tensor_view(nullptr, type, rank, shape);
    return nz_tensor_check(layout, error);
}

nz_status nz_h5_read_tensor(hid_t parent, const char *name, nz_tensor *tensor, nz_error *error) {
    NZ_HID dataset = 0;
    NZ_TRY(nz_h5_open_dataset(parent, name, &dataset, error));
    NZ_HID stored = H5Dget_type(dataset);
    size_t size = H5Tget_size(stored);
    bool is_code =
        H5Tget_class(stored) == H5T_INTEGER && H5Tget_sign(stored) == H5T_SGN_NONE && size <= 4;
    nz_dtype type = !is_code ? NZ_F64 : size == 1 ? NZ_U8 : size == 2 ? NZ_U16 : NZ_U32;
    nz_tensor layout = {};
    NZ_TRY(nz_add_error_context(nz_h5_read_layout(dataset, type, &layout, error), error, "'%s'",
                                name));
    NZ_TRY(nz_tensor_new(type, layout.rank, layout.shape, tensor, error));
    if (H5Dread(dataset, get_native_type(type), H5S_ALL, H5S_ALL, H5P_DEFAULT, tensor->data) < 0)
        return nz_bad_input(error, "'%s' cannot be read as numbers", name);
    return NZ_OK;
}
