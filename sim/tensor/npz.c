/* NumPy's .npz files: a zip archive of .npy files, compressed or not. */
#include "tensor/readers.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>
#include <zip.h>

static bool read_from_member(void *member, void *data, int64_t size) {
    constexpr int64_t MAX_READ_SIZE = 1 << 30; /* zlib counts in 32 bits */
    for (int64_t done = 0, count; done < size; done += count)
        if ((count = zip_fread(member, (char *)data + done,
                               (zip_uint64_t)NZ_MIN(size - done, MAX_READ_SIZE))) <= 0)
            return false;
    return true;
}

static void close_member(zip_file_t **member) {
    if (*member)
        zip_fclose(*member);
}

/* Reads the member's header into `entry`, and leaves `member` at the start of its data. */
static nz_status open_member(nz_file_entry *entry, zip_file_t **member, nz_error *error) {
    zip_t *zip = entry->holder->archive.zip;
    zip_stat_t status;
    if (zip_stat_index(zip, (zip_uint64_t)entry->member, 0, &status) != 0 ||
        !(*member = zip_fopen_index(zip, (zip_uint64_t)entry->member, 0)))
        return nz_bad_input(error, "%s", zip_strerror(zip));
    return nz_npy_read_header(read_from_member, *member, (int64_t)NZ_MIN(status.size, INT64_MAX),
                              entry, error);
}

static nz_status read_data(const nz_file_entry *entry, int64_t size, void *data, nz_error *error) {
    NZ_SCOPED(close_member) zip_file_t *member = nullptr;
    nz_file_entry reread_entry = *entry;
    char rest[256];
    NZ_TRY(open_member(&reread_entry, &member, error));
    /* libzip compares the checksum only once it reaches the member's end. */
    if (!read_from_member(member, data, size) ||
        (size == entry->bytes && zip_fread(member, rest, sizeof rest) < 0))
        return nz_bad_input(error, "the archive is damaged (%s)", zip_file_strerror(member));
    return NZ_OK;
}

static void close_archive(nz_tensor_file *file) {
    zip_discard(file->archive.zip);
}

static nz_status open_archive(nz_tensor_file *file, nz_error *error) {
    int code = 0, descriptor = fcntl(file->descriptor, F_DUPFD_CLOEXEC, 0);
    file->archive.zip = zip_fdopen(descriptor, 0, &code);
    if (file->archive.zip) {
        file->read_archive = read_data;
        file->close_archive = close_archive;
        return NZ_OK;
    }
    close(descriptor);
    NZ_SCOPED(zip_error_fini) zip_error_t reason;
    zip_error_init_with_code(&reason, code);
    return nz_bad_input(error, "the zip archive is damaged or truncated (%s)",
                        zip_error_strerror(&reason));
}

static nz_status add_member(nz_tensor_file *file, int64_t index, const char *name,
                            nz_error *error) {
    NZ_SCOPED(close_member) zip_file_t *member = nullptr;
    nz_file_entry *entry;
    NZ_TRY(nz_add_entry(file, name, strlen(name) - strlen(".npy"), &entry, error));
    entry->member = index;
    entry->needs_archive_reader = true;
    nz_error reason;
    if (open_member(entry, &member, &reason) == NZ_OK)
        return NZ_OK;
    entry->layout = (nz_tensor){};
    entry->unreadable = nz_add_string(&file->strings, "%s", reason.message);
    return member ? NZ_OK : nz_bad_input(error, "%s", reason.message);
}

nz_status nz_npz_read_contents(nz_tensor_file *file, nz_error *error) {
    NZ_TRY(open_archive(file, error));
    int64_t members = zip_get_num_entries(file->archive.zip, 0);
    for (int64_t member = 0; member < members; member++) {
        const char *name = zip_get_name(file->archive.zip, (zip_uint64_t)member, 0);
        if (name && fnmatch("*/data.pkl", name, 0) == 0) /* as torch.save writes */
            return nz_reject_pickle(error);
        if (name && fnmatch("*.npy", name, FNM_CASEFOLD) == 0)
            NZ_TRY(nz_add_error_context(add_member(file, member, name, error), error, "%s", name));
    }
    return NZ_OK;
}
