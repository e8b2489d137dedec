/* Checks on the files that an experiment reads. A spec's files were read with the spec, so after a
 * later change the results would not describe the files that their labels name. */
#include "format/arguments.h"
#include "sweep/experiment.h"

#include <string.h>
#include <unistd.h>
#include <xxhash.h>

struct nz_spec_file {
    const char *path;
    struct stat status;
    uint64_t hash;
};

static uint64_t hash_contents(const char *path) {
    int descriptor;
    uint64_t hash = 0;
    if (nz_open_input(path, &descriptor, &(struct stat){}, nullptr) != NZ_OK)
        return hash;
    char chunk[16 << 10];
    for (ssize_t length; (length = read(descriptor, chunk, sizeof chunk)) > 0;)
        hash = XXH3_64bits_withSeed(chunk, (size_t)length, hash);
    close(descriptor);
    return hash;
}

static nz_status watch_file(void *context, const char *path, nz_error *error) {
    nz_experiment *experiment = context;
    for (int64_t i = 0; i < experiment->spec_file_count; i++)
        if (strcmp(experiment->spec_files[i].path, path) == 0)
            return NZ_OK;
    struct nz_spec_file file;
    if (stat(path, &file.status) != 0)
        return NZ_OK;
    file.hash = hash_contents(path);
    NZ_TRY(nz_arena_print(&experiment->arena, &file.path, error, "%s", path));
    return NZ_APPEND(&experiment->arena, experiment->spec_files, experiment->spec_file_count, &file,
                     error);
}

nz_status nz_watch_spec_files(nz_experiment *experiment, nz_error *error) {
    for (int64_t i = 0; i < experiment->formats.count; i++)
        NZ_TRY(nz_for_each_spec_file(nz_format_label(experiment->formats.formats[i]),
                                     experiment->directory, watch_file, experiment, error));
    return NZ_OK;
}

static nz_status check_spec_files(const nz_experiment *experiment, bool compares_contents,
                                  nz_error *error) {
    for (int64_t i = 0; i < experiment->spec_file_count; i++) {
        const struct nz_spec_file *file = &experiment->spec_files[i];
        struct stat current;
        if (stat(file->path, &current) != 0)
            continue;
        if (current.st_size != file->status.st_size ||
            memcmp(&current.st_mtim, &file->status.st_mtim, sizeof current.st_mtim) != 0 ||
            (compares_contents && hash_contents(file->path) != file->hash))
            return nz_failed(error, "%s changed while it was being read", file->path);
    }
    return NZ_OK;
}

nz_status nz_check_inputs(const nz_experiment *experiment, const nz_task *task, nz_error *error) {
    for (const nz_input *const *input = task->inputs; *input; input++)
        if ((*input)->file)
            NZ_TRY(nz_tensor_file_check_unchanged((*input)->file, (*input)->index, error));
    return check_spec_files(experiment, false, error);
}

nz_status nz_verify_inputs(const nz_experiment *experiment, nz_error *error) {
    for (int64_t i = 0; i < experiment->input_count; i++)
        if (experiment->inputs[i].file)
            NZ_TRY(nz_tensor_file_verify(experiment->inputs[i].file, experiment->inputs[i].index,
                                         error));
    return check_spec_files(experiment, true, error);
}

nz_status nz_check_not_input(const nz_experiment *experiment, const char *output, nz_error *error) {
    for (int64_t i = 0; i < experiment->file_count; i++)
        NZ_TRY(nz_tensor_file_check_output(experiment->files[i], output, error));
    for (int64_t i = 0; i < experiment->spec_file_count; i++)
        NZ_TRY(nz_check_output(output, experiment->spec_files[i].path, error));
    return nz_check_output(output, experiment->path, error);
}
