/* The file is a header followed by records, each prefixed with its size and checksum. There is
 * no fsync: the kernel writes back within its usual delay, and the checksums detect records lost
 * in a power failure. */
#include "sweep/journal.h"

#include "base/memory.h"
#include "sweep/lock_file.h"
#include "tensor/file.h"
#include "tensor/output.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define JOURNAL_MAGIC "numzoo journal\n"

typedef struct {
    char magic[16];
    uint64_t layout;
} journal_header;

typedef struct {
    uint64_t size, checksum;
} record_header;

static_assert(sizeof(journal_header) == NZ_JOURNAL_HEADER_SIZE);

static nz_status report_write_failure(const nz_journal *journal, nz_error *error) {
    return nz_failed(error, "cannot write %s: %s", journal->path.chars, strerror(errno));
}

static nz_status lock_descriptor(nz_journal *journal, int descriptor, const char *output,
                                 nz_error *error) {
    if (*journal->lock_path.chars || flock(descriptor, LOCK_EX | LOCK_NB) == 0)
        return NZ_OK;
    if (errno == EWOULDBLOCK)
        return nz_bad_input(
            error, "another numzoo is writing %s; wait for it, or choose another name", output);
    /* Any other failure means a file system without flock, as some clusters have. */
    return nz_acquire_lock_file(nz_format_path("%s.lock", journal->path.chars).chars, output,
                                &journal->lock_path, error);
}

static nz_status lock_journal(nz_journal *journal, const char *output, nz_error *error) {
    struct stat results, opened = {}, named;
    mode_t mode = stat(output, &results) == 0 ? (results.st_mode & 0666) | 0600 : 0666;
    while (!journal->is_locked) {
        int descriptor = open(journal->path.chars, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, mode);
        if (descriptor < 0)
            return report_write_failure(journal, error);
        nz_status status = lock_descriptor(journal, descriptor, output, error);
        if (status != NZ_OK) {
            close(descriptor);
            return status;
        }
        /* The last holder may have removed the file between the two calls. */
        journal->is_locked = fstat(descriptor, &opened) == 0 &&
                             stat(journal->path.chars, &named) == 0 &&
                             opened.st_ino == named.st_ino;
        journal->descriptor = descriptor;
        if (!journal->is_locked)
            close(descriptor);
    }
    journal->end = opened.st_size;
    return NZ_OK;
}

static void unmap_journal(nz_journal *journal) {
    if (journal->map)
        munmap((void *)journal->map, (size_t)journal->mapped);
    journal->map = nullptr;
    journal->mapped = 0;
}

nz_status nz_journal_map(nz_journal *journal, nz_error *error) {
    unmap_journal(journal);
    /* NOLINTNEXTLINE(clang-analyzer-unix.StdCLibraryFunctions): `end` includes the header */
    void *map = mmap(nullptr, (size_t)journal->end, PROT_READ, MAP_SHARED, journal->descriptor, 0);
    if (map == MAP_FAILED)
        return nz_failed(error, "cannot read %s: %s", journal->path.chars, strerror(errno));
    journal->map = map;
    journal->mapped = journal->end;
    return NZ_OK;
}

bool nz_journal_read(const nz_journal *journal, int64_t *offset, nz_record *record) {
    record_header header;
    int64_t start = *offset + (int64_t)sizeof header, end = NZ_MIN(journal->end, journal->mapped);
    if (start > end)
        return false;
    memcpy(&header, journal->map + *offset, sizeof header);
    const char *bytes = journal->map + start;
    if (header.size > (uint64_t)(end - start) ||
        XXH3_64bits(bytes, header.size) != header.checksum ||
        !nz_record_decode(bytes, header.size, record))
        return false;
    *offset = start + (int64_t)header.size;
    return true;
}

static nz_status truncate_journal(nz_journal *journal, int64_t end, nz_error *error) {
    journal->end = end;
    return ftruncate(journal->descriptor, end) == 0 ? NZ_OK : report_write_failure(journal, error);
}

static nz_status append_bytes(nz_journal *journal, const void *data, size_t size, nz_error *error) {
    for (size_t done = 0; done < size;) {
        ssize_t written = pwrite(journal->descriptor, (const char *)data + done, size - done,
                                 journal->end + (int64_t)done);
        if (written < 0 && errno != EINTR)
            return report_write_failure(journal, error);
        done += (size_t)NZ_MAX(written, 0);
    }
    journal->end += (int64_t)size;
    return NZ_OK;
}

static nz_status check_header(nz_journal *journal, bool force, nz_error *error) {
    journal_header expected = {JOURNAL_MAGIC, nz_hash_record_layout()}, actual = {}, zeros = {};
    ssize_t length = pread(journal->descriptor, &actual, sizeof actual, 0);
    if (length < 0)
        return nz_failed(error, "cannot read %s: %s", journal->path.chars, strerror(errno));
    if (memcmp(&actual, &expected, sizeof actual) == 0 && length == sizeof actual)
        return NZ_OK;
    bool torn = memcmp(&actual, &expected, (size_t)length) == 0 ||
                memcmp(&actual, &zeros, sizeof actual) == 0;
    bool is_journal = memcmp(actual.magic, expected.magic, sizeof actual.magic) == 0;
    if (torn || (is_journal && force)) {
        NZ_TRY(truncate_journal(journal, 0, error));
        return append_bytes(journal, &expected, sizeof expected, error);
    }
    close(journal->descriptor); /* this run must not remove the file */
    journal->is_locked = false;
    return nz_bad_input(
        error,
        is_journal ? "another version of numzoo wrote %s; compute its points again with --update"
                   : "%s exists and is not a journal; choose another output name",
        journal->path.chars);
}

nz_path nz_get_journal_path(const char *output) {
    return nz_format_path("%s.journal", nz_resolve_links(output).chars);
}

bool nz_is_journal(const char *path) {
    int descriptor;
    if (nz_open_input(path, &descriptor, &(struct stat){}, nullptr) != NZ_OK)
        return false;
    char magic[sizeof JOURNAL_MAGIC];
    bool complete = read(descriptor, magic, sizeof magic) == sizeof magic;
    close(descriptor);
    return complete && memcmp(magic, JOURNAL_MAGIC, sizeof magic) == 0;
}

nz_status nz_journal_open(const char *output, bool force, nz_journal *journal, nz_error *error) {
    journal->path = nz_get_journal_path(output);
    NZ_TRY(lock_journal(journal, output, error));
    NZ_TRY(check_header(journal, force, error));
    NZ_TRY(nz_journal_map(journal, error));
    int64_t end = NZ_JOURNAL_HEADER_SIZE;
    for (nz_record record; nz_journal_read(journal, &end, &record);)
        continue;
    return truncate_journal(journal, end, error);
}

nz_status nz_journal_append(nz_journal *journal, const nz_record *record, nz_error *error) {
    size_t size;
    NZ_SCOPED(nz_malloc_cleanup)
    char *bytes = nz_record_encode(*record, sizeof(record_header), &size);
    if (!bytes)
        return nz_out_of_memory(error);
    record_header header = {size - sizeof header,
                            XXH3_64bits(bytes + sizeof header, size - sizeof header)};
    memcpy(bytes, &header, sizeof header);
    return append_bytes(journal, bytes, size, error);
}

void nz_journal_remove(nz_journal *journal) {
    /* The rename must reach the disk before the removal does. */
    nz_path copy = journal->path;
    int directory = open(dirname(copy.chars), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory >= 0) {
        fsync(directory);
        close(directory);
    }
    journal->end = 0;
    nz_journal_close(journal);
}

void nz_journal_close(nz_journal *journal) {
    unmap_journal(journal);
    if (journal->is_locked && journal->end <= NZ_JOURNAL_HEADER_SIZE)
        unlink(journal->path.chars);
    if (journal->is_locked)
        close(journal->descriptor);
    nz_release_lock_file(&journal->lock_path);
    *journal = (nz_journal){};
}
