/* An append-only log of finished points next to the results file, because an HDF5 file is
 * corrupted if its writer is killed. The journal's lock also excludes a second writer. */
#ifndef NZ_SWEEP_JOURNAL_H
#define NZ_SWEEP_JOURNAL_H

#include "sweep/record.h"

/* The offset of the first record. */
constexpr int64_t NZ_JOURNAL_HEADER_SIZE = 24;

/* Zero-initialise before use. */
typedef struct {
    nz_path path;
    int descriptor;
    bool is_locked;
    nz_path lock_path; /* empty, unless flock is unavailable and this run holds a lock file */
    int64_t end;       /* the end offset of the last complete record */
    const char *map;
    int64_t mapped;
} nz_journal;

nz_path nz_get_journal_path(const char *output);

/* Whether the file starts as the journal of any version does. */
bool nz_is_journal(const char *path);

/* Locks the journal of `output`, creating it if necessary, and drops a torn last record. With
 * `force`, truncates a journal that another version wrote. */
nz_status nz_journal_open(const char *output, bool force, nz_journal *journal, nz_error *error);

/* Reads the record at `*offset` and advances `*offset`. Returns false at the end, or if the
 * record is torn. It is valid until nz_journal_map is called. */
bool nz_journal_read(const nz_journal *journal, int64_t *offset, nz_record *record);

/* Remaps the file, so that nz_journal_read can read appended records. */
nz_status nz_journal_map(nz_journal *journal, nz_error *error);

/* The record goes at `journal->end`. */
nz_status nz_journal_append(nz_journal *journal, const nz_record *record, nz_error *error);

/* Call after the results file has been renamed to its final path. */
void nz_journal_remove(nz_journal *journal);

/* Also removes the journal if it has no records. */
void nz_journal_close(nz_journal *journal);

#endif
