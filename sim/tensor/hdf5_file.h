/* The few HDF5 operations that the files of tensors, results and codes share. */
#ifndef NZ_TENSOR_HDF5_FILE_H
#define NZ_TENSOR_HDF5_FILE_H

#include "tensor/output.h"

#include <hdf5.h>

/* Declares an identifier of any kind that is closed when it leaves scope. */
#define NZ_HID NZ_SCOPED(nz_h5_release) hid_t
void nz_h5_release(hid_t *id);

/* The properties to open any file with. To be closed. */
hid_t nz_h5_create_file_access(void);

/* A file that is being written. Zero-initialise before use. */
typedef struct {
    nz_output output;
    hid_t file;
} nz_h5_writer;

/* Creates the file with the attributes schema_version and version. */
nz_status nz_h5_begin(const char *path, int64_t schema_version, nz_h5_writer *writer,
                      nz_error *error);

/* Converts the boolean result of the calls below to a status. */
nz_status nz_h5_check_written(const nz_h5_writer *writer, bool succeeded, nz_error *error);
nz_status nz_h5_commit(nz_h5_writer *writer, nz_error *error);
void nz_h5_discard(nz_h5_writer *writer);

/* Opens any HDF5 file, even one that another user of libhdf5 in this process has open. Fails with
 * NZ_FAILED if a writer has locked it. The message does not name the path. */
nz_status nz_h5_open_read_only(const char *path, hid_t *file, nz_error *error);

/* Refuses a virtual dataset, and one with external storage: their data is in other files. */
nz_status nz_h5_check_storage(hid_t dataset, nz_error *error);

/* Opens the dataset at the path `name`, unless reading it would involve another file. */
nz_status nz_h5_open_dataset(hid_t file, const char *name, hid_t *dataset, nz_error *error);

/* Opens a file that has the top-level object `content` and a schema version of at most
 * `schema_version`. `writer_command` names the command that writes such files, for messages. */
nz_status nz_h5_open(const char *path, const char *content, const char *writer_command,
                     int64_t schema_version, hid_t *file, nz_error *error);

/* A variable-length UTF-8 string type, held as a char pointer. The caller closes it. */
hid_t nz_h5_text_type(void);

/* The memory type for reading `stored`, or a negative id if that is not a variable-length
 * string. */
hid_t nz_h5_text_type_like(hid_t stored);

/* Scalar attributes. Text that is read comes from malloc. */
bool nz_h5_set(hid_t object, const char *name, hid_t type, const void *value);
bool nz_h5_set_text(hid_t object, const char *name, const char *text);
bool nz_h5_get(hid_t object, const char *name, hid_t type, void *value);
bool nz_h5_get_text(hid_t object, const char *name, char **text);

bool nz_h5_write(hid_t parent, const char *name, hid_t type, int rank, const int64_t *shape,
                 const void *data);

/* A dataset's shape, as a row-major tensor without data. */
nz_status nz_h5_read_layout(hid_t dataset, nz_dtype type, nz_tensor *layout, nz_error *error);

/* Row-major tensors of binary64 or of 8-, 16- or 32-bit unsigned integers. */
bool nz_h5_write_tensor(hid_t parent, const char *name, const nz_tensor *tensor);
nz_status nz_h5_read_tensor(hid_t parent, const char *name, nz_tensor *tensor, nz_error *error);

#endif
