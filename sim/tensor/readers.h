/* The readers that fill an empty table of contents from each type of file. */
#ifndef NZ_TENSOR_READERS_H
#define NZ_TENSOR_READERS_H

#include "tensor/file.h"

#define NZ_NPY_MAGIC "\x93NUMPY"
constexpr bool NZ_BIG_ENDIAN = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__;

/* Each adds the entries of an open file; the caller prefixes messages with the path. */
typedef nz_status nz_contents_reader(nz_tensor_file *file, nz_error *error);
nz_contents_reader nz_npy_read_contents, nz_npz_read_contents, nz_safetensors_read_contents,
    nz_hdf5_read_contents, nz_index_read_contents;

/* Opens `file->path` and runs the reader that its first bytes select. JSON goes to `read_index`,
 * which is nullptr for a shard. */
nz_status nz_read_contents(nz_tensor_file *file, nz_contents_reader *read_index, nz_error *error);

/* Adds the entries of STEM-00001-of-N.safetensors, which is `file->path`, and the other shards. */
nz_status nz_read_numbered_shards(nz_tensor_file *file, int stem_length, int shard_count,
                                  nz_error *error);

/* Reads the next `size` bytes of `source`, or returns false. */
typedef bool nz_byte_reader(void *source, void *data, int64_t size);
nz_status nz_npy_read_header(nz_byte_reader *read_bytes, void *source, int64_t file_size,
                             nz_file_entry *entry, nz_error *error);

nz_status nz_reject_pickle(nz_error *error);

#endif
