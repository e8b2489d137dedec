/* Protects results, which may have taken days to compute, from writers of other kinds of file. */
#include "base/scope.h"
#include "sweep/journal.h"
#include "tensor/file.h"
#include "tensor/hdf5_file.h"

#include <unistd.h>

static nz_status check_hdf5_contents(const char *output, nz_error *error) {
    NZ_HID file = 0;
    nz_status status = nz_h5_open_read_only(output, &file, error);
    if (status == NZ_FAILED)
        return nz_add_error_context(status, error, "%s", output);
    if (status == NZ_OK && H5Lexists(file, "results", H5P_DEFAULT) == 0)
        return NZ_OK;
    return nz_bad_input(error, "%s %s results; choose another name, or replace it with --force",
                        output, status == NZ_OK ? "holds" : "is a damaged HDF5 file that may hold");
}

nz_status nz_check_overwrite(const char *output, nz_error *error) {
    NZ_ENTRY_SCOPE;
    NZ_TRY(nz_check_output(output, nullptr, error));
    bool is_journal = nz_is_journal(output);
    if (is_journal || nz_is_journal(nz_get_journal_path(output).chars))
        return nz_bad_input(error,
                            "%s is the %s of a run that has not finished; choose another name, or "
                            "write it anyway with --force",
                            output, is_journal ? "journal" : "output");
    return access(output, F_OK) == 0 && nz_is_hdf5(output) ? check_hdf5_contents(output, error)
                                                           : NZ_OK;
}
