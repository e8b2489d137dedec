/* Reading a tensor's stored bytes, and detecting that they have changed.
 *
 * Data is copied into private memory, because a mapping raises SIGBUS when its file is truncated.
 * A write through another mapping, such as np.memmap, need not update the modification time, so
 * every complete read of a tensor is also checksummed and compared with the first. */
#ifndef NZ_TENSOR_READ_H
#define NZ_TENSOR_READ_H

#include "tensor/file.h"

/* The unit of parallel reads and of the checksum. It fits a core's L2 cache. */
constexpr int64_t NZ_READ_CHUNK_BYTES = 128 << 10;

/* Reads `size` bytes from offset `start` of the entry's data, and adds their checksum to
 * `*checksum`. `start` is a multiple of NZ_READ_CHUNK_BYTES. For an entry that needs an archive
 * reader, `start` is 0; for any other, `data` may be nullptr to compute the checksum alone. */
nz_status nz_read_stored_bytes(const nz_file_entry *entry, int64_t start, int64_t size, char *data,
                               uint64_t *checksum, nz_error *error);

/* Records the checksum of the entry's first complete read, and fails if a later one differs. */
nz_status nz_compare_checksum(nz_file_entry *entry, uint64_t checksum, nz_error *error);

#endif
