/* Detecting a file's type from its first bytes. */
#include "tensor/readers.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

nz_status nz_reject_pickle(nz_error *error) {
    return nz_bad_input(
        error, "a pickle can run code, so it is never loaded; in Python, convert a "
               "state_dict with safetensors.torch.save_file({k: v.contiguous().clone() for k, v in "
               "torch.load(PATH, 'cpu', weights_only=True).items()}, 'model.safetensors'), or an "
               "array that you "
               "trust with numpy.save('array.npy', numpy.load(PATH, allow_pickle=True))");
}

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static nz_status run_reader(nz_tensor_file *file, nz_contents_reader *read_index, nz_error *error) {
    char start[32] = {};
    if (pread(file->descriptor, start, sizeof start - 1, 0) < 0)
        return nz_failed(error, "%s", strerror(errno));
    if (starts_with(start, NZ_NPY_MAGIC))
        return nz_npy_read_contents(file, error);
    if (start[8] == '{' && start[7] == 0)
        return nz_safetensors_read_contents(file, error);
    if (starts_with(start, "PK\3\4") || starts_with(start, "PK\5\6"))
        return nz_npz_read_contents(file, error);
    if (start[0] == '\x80' && start[1] >= 2 && start[1] <= 5)
        return nz_reject_pickle(error);
    if (starts_with(start, "version https://git-lfs"))
        return nz_bad_input(error, "a Git LFS pointer, not the data; run git lfs pull");
    if (read_index && start[strspn(start, " \t\r\n")] == '{')
        return read_index(file, error);
    if (nz_is_hdf5(file->path))
        return nz_hdf5_read_contents(file, error);
    return nz_bad_input(error, "%s (allowed: .npy, .npz, .safetensors, .index.json, HDF5)",
                        file->opened.st_size ? "not a tensor file" : "the file is empty");
}

nz_status nz_read_contents(nz_tensor_file *file, nz_contents_reader *read_index, nz_error *error) {
    NZ_TRY(nz_open_input(file->path, &file->descriptor, &file->opened, error));
    nz_status status =
        nz_add_error_context(run_reader(file, read_index, error), error, "%s", file->path);
    NZ_TRY(nz_check_unmodified(file->path, file->descriptor, &file->opened, error));
    NZ_TRY(status);
    return file->strings.failed ? nz_out_of_memory(error) : nz_sort_entries(file, error);
}
