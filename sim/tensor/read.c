#include "tensor/read.h"

#include "base/parallel.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

constexpr int64_t MIN_PARALLEL_BYTES = 8 * NZ_READ_CHUNK_BYTES;
constexpr int END_OF_FILE = -1;

static nz_status check_file(const nz_tensor_file *file, nz_error *error) {
    return nz_check_unmodified(file->path, file->descriptor, &file->opened, error);
}

nz_status nz_tensor_file_check_unchanged(const nz_tensor_file *file, int64_t index,
                                         nz_error *error) {
    NZ_TRY(check_file(file->entries[index].holder, error));
    const nz_weight_scale *scale = file->entries[index].scale;
    for (int i = 0; scale && i < scale->parameter_count; i++)
        NZ_TRY(check_file(file->entries[scale->parameter_indices[i]].holder, error));
    return check_file(file, error); /* the index of a sharded checkpoint, or else the holder */
}

/* Returns 0, an errno value or END_OF_FILE. */
static int read_exactly(int descriptor, char *data, int64_t size, int64_t offset) {
    for (int64_t done = 0; done < size;) {
        ssize_t count = pread(descriptor, data + done, (size_t)(size - done), offset + done);
        if (count == 0)
            return END_OF_FILE;
        if (count < 0 && errno != EINTR)
            return errno;
        done += NZ_MAX(count, 0);
    }
    return 0;
}

/* The checksum is a sum of hashes seeded by offset, so threads compute it in any order. The static
 * schedule keeps each thread's reads sequential, for the kernel's readahead. */
static int read_chunks(const nz_file_entry *entry, int64_t start, int64_t size, char *data,
                       uint64_t *checksum) {
    uint64_t sum = 0;
    int failure = 0;
    const int64_t chunk_count = nz_ceil_div(size, NZ_READ_CHUNK_BYTES);
    NZ_PARALLEL_TASKS (chunk_index, chunk_count, NZ_STATIC, size >= MIN_PARALLEL_BYTES,
                       reduction(+ : sum)) {
        const int64_t offset = chunk_index * NZ_READ_CHUNK_BYTES;
        alignas(64) char scratch[NZ_READ_CHUNK_BYTES];
        char *chunk = data ? data + offset : scratch;
        int64_t length = NZ_MIN(NZ_READ_CHUNK_BYTES, size - offset);
        int result = entry->needs_archive_reader
                         ? 0
                         : read_exactly(entry->holder->descriptor, chunk, length,
                                        entry->offset + start + offset);
        if (result == 0) {
            sum += XXH3_64bits_withSeed(chunk, (size_t)length, (uint64_t)(start + offset));
        } else {
#pragma omp atomic write
            failure = result;
        }
    }
    *checksum += sum;
    return failure;
}

static nz_status decode_from_archive(const nz_file_entry *entry, int64_t size, char *data,
                                     nz_error *error) {
    const nz_tensor_file *holder = entry->holder;
    nz_status status = holder->read_archive(entry, size, data, error);
    NZ_TRY(check_file(holder, error));
    if (status == NZ_BAD_INPUT && entry->has_checksum) /* it was intact at the first read */
        return nz_report_change(holder->path, error);
    return nz_add_error_context(status, error, "%s: tensor '%s'", holder->path, entry->name);
}

nz_status nz_read_stored_bytes(const nz_file_entry *entry, int64_t start, int64_t size, char *data,
                               uint64_t *checksum, nz_error *error) {
    if (entry->needs_archive_reader)
        NZ_TRY(decode_from_archive(entry, size, data, error));
    int failure = read_chunks(entry, start, size, data, checksum);
    NZ_TRY(nz_check_interrupt(error));
    NZ_TRY(check_file(entry->holder, error));
    if (failure == END_OF_FILE)
        return nz_report_change(entry->holder->path, error);
    if (failure)
        return nz_failed(error, "cannot read %s: %s", entry->holder->path, strerror(failure));
    return NZ_OK;
}

nz_status nz_compare_checksum(nz_file_entry *entry, uint64_t checksum, nz_error *error) {
    if (entry->has_checksum && entry->checksum != checksum)
        return nz_report_change(entry->holder->path, error);
    entry->checksum = checksum;
    entry->has_checksum = true;
    return NZ_OK;
}

static nz_status verify_entry(nz_file_entry *entry, nz_error *error) {
    /* Encoded data is not edited through a mapping, and decoding it is slow. */
    if (entry->needs_archive_reader)
        return NZ_OK;
    uint64_t checksum = 0;
    NZ_TRY(nz_read_stored_bytes(entry, 0, entry->bytes, nullptr, &checksum, error));
    return nz_compare_checksum(entry, checksum, error);
}

nz_status nz_tensor_file_verify(const nz_tensor_file *file, int64_t index, nz_error *error) {
    nz_file_entry *entry = &file->entries[index];
    NZ_TRY(nz_tensor_file_check_unchanged(file, index, error));
    for (int i = 0; entry->scale && i < entry->scale->parameter_count; i++)
        NZ_TRY(verify_entry(&file->entries[entry->scale->parameter_indices[i]], error));
    return verify_entry(entry, error);
}
