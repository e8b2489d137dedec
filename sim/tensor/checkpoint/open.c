/* Opening a tensor file or a model directory as a checkpoint. */
#include "base/scope.h"
#include "tensor/checkpoint/directory.h"
#include "tensor/checkpoint/names.h"
#include "tensor/checkpoint/quantized.h"
#include "tensor/readers.h"

#include <string.h>
#include <unistd.h>

static nz_status open_directory(const char *directory, nz_tensor_file **file, nz_error *error) {
    nz_path path;
    NZ_TRY(nz_find_model_weights(directory, &path, error));
    NZ_TRY(nz_tensor_file_new(path.chars, file, error));
    int stem_length, shard_count = nz_parse_shard_path(path.chars, &stem_length);
    NZ_TRY(shard_count > 0 ? nz_read_numbered_shards(*file, stem_length, shard_count, error)
                           : nz_read_contents(*file, nz_index_read_contents, error));
    NZ_TRY(nz_read_model_config(*file, error));
    return nz_identify_quantized_weights(*file, false, error);
}

/* Whether `path` may hold only a part of a checkpoint: it is named as one of several shards, or the
 * checkpoint of its directory is an index, or the directory cannot be examined. */
static bool may_be_shard(const char *path) {
    if (!nz_ends_with_any(path, ".safetensors"))
        return false;
    if (nz_parse_shard_path(path, &(int){0}) > 1)
        return true;
    nz_path directory = nz_get_sibling_path(path, "."), weights_path;
    const nz_status status = nz_find_model_weights(directory.chars, &weights_path, nullptr);
    return status == NZ_OK ? nz_ends_with_any(weights_path.chars, ".json") : status == NZ_FAILED;
}

/* A missing OWNER/MODEL whose first component does not exist either, and that has no extension of a
 * tensor file. */
static bool is_hub_name(const char *path) {
    const char *slash = strchr(path, '/');
    if (!slash || slash == path || *path == '.' || strchr(slash + 1, '/') ||
        nz_ends_with_any(path, ".safetensors|.json|.npy|.npz|.h5|.hdf5"))
        return false;
    return access(nz_format_path("%.*s", (int)(slash - path), path).chars, F_OK) != 0;
}

static nz_status open_file(const char *path, nz_tensor_file **file, nz_error *error) {
    if (is_hub_name(path))
        return nz_bad_input(
            error,
            "%s: No such file or directory. If it is a hub name, download it first, or give it to "
            "numzoo.compare or to the command that pip installs",
            path);
    NZ_TRY(nz_tensor_file_new(path, file, error));
    NZ_TRY(nz_read_contents(*file, nz_index_read_contents, error));
    /* A config.json next to a directly named file may be unrelated, so parse errors are ignored. */
    if (nz_ends_with_any(path, ".safetensors|.json") &&
        nz_read_model_config(*file, error) == NZ_FAILED)
        return NZ_FAILED;
    return nz_identify_quantized_weights(*file, may_be_shard(path), error);
}

nz_status nz_tensor_file_open(const char *path, nz_tensor_file **file, nz_error *error) {
    NZ_ENTRY_SCOPE;
    NZ_SCOPED(nz_tensor_file_cleanup) nz_tensor_file *opened = nullptr;
    struct stat status;
    const bool is_directory = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    NZ_TRY(is_directory ? open_directory(path, &opened, error) : open_file(path, &opened, error));
    *file = opened;
    opened = nullptr;
    return NZ_OK;
}

nz_status nz_tensor_load(const char *path, const char *name, nz_tensor *tensor, nz_error *error) {
    NZ_ENTRY_SCOPE;
    NZ_SCOPED(nz_tensor_file_cleanup) nz_tensor_file *file = nullptr;
    int64_t index;
    NZ_TRY(nz_tensor_file_open(path, &file, error));
    NZ_TRY(nz_tensor_file_find(file, name, &index, error));
    return nz_tensor_file_load(file, index, tensor, error);
}
