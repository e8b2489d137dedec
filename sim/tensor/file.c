/* A file's table of contents, and finding tensors in it. */
#include "tensor/file.h"

#include "base/memory.h"
#include "base/scope.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

constexpr int MAX_TENSOR_COUNT = 1'000'000;

nz_status nz_tensor_file_new(const char *path, nz_tensor_file **file, nz_error *error) {
    *file = malloc(sizeof **file + strlen(path) + 1);
    if (!*file)
        return nz_out_of_memory(error);
    **file = (nz_tensor_file){.descriptor = -1};
    memcpy((*file)->path, path, strlen(path) + 1);
    return NZ_OK;
}

nz_status nz_add_entry(nz_tensor_file *file, const char *name, size_t length, nz_file_entry **entry,
                       nz_error *error) {
    if (file->count == MAX_TENSOR_COUNT)
        return nz_bad_input(error, "too many tensors: expected at most %d", MAX_TENSOR_COUNT);
    name = nz_add_string(&file->strings, "%.*s", (int)length, name);
    if (file->strings.failed || !nz_grow_array(&file->entries, file->count, sizeof **entry))
        return nz_out_of_memory(error);
    *entry = &file->entries[file->count++];
    **entry = (nz_file_entry){.name = name, .holder = file};
    return NZ_OK;
}

nz_status nz_set_entry_layout(nz_file_entry *entry, nz_tensor layout, nz_error *error) {
    NZ_TRY(nz_tensor_check(&layout, error)); /* at most 2^48 values, so `bytes` cannot overflow */
    entry->layout = layout;
    entry->bytes = nz_tensor_count(&layout) * nz_get_stored_item_size(entry);
    return NZ_OK;
}

static int compare_by_name(const void *a, const void *b) {
    return strverscmp(((const nz_file_entry *)a)->name, ((const nz_file_entry *)b)->name);
}

nz_status nz_sort_entries(nz_tensor_file *file, nz_error *error) {
    if (!file->entries)
        return NZ_OK;
    qsort(file->entries, (size_t)file->count, sizeof *file->entries, compare_by_name);
    for (int64_t i = 1; i < file->count; i++)
        if (strcmp(file->entries[i - 1].name, file->entries[i].name) == 0)
            return nz_bad_input(error, "%s: two tensors are named '%.200s'; expected unique names",
                                file->path, file->entries[i].name);
    return NZ_OK;
}

void nz_tensor_file_close(nz_tensor_file *file) {
    for (nz_tensor_file *next; file; file = next) {
        next = file->next_shard;
        if (file->close_archive)
            file->close_archive(file);
        if (file->descriptor >= 0)
            close(file->descriptor);
        for (int64_t i = 0; i < file->count; i++)
            free(file->entries[i].scale);
        nz_string_list_free(&file->strings);
        free(file->entries);
        free(file);
    }
}

void nz_tensor_file_cleanup(nz_tensor_file **file) {
    nz_tensor_file_close(*file);
}

int64_t nz_tensor_file_count(const nz_tensor_file *file) {
    return file->count;
}

const char *nz_tensor_file_name(const nz_tensor_file *file, int64_t index) {
    return file->entries[index].name;
}

nz_status nz_tensor_file_check_output(const nz_tensor_file *file, const char *output,
                                      nz_error *error) {
    NZ_ENTRY_SCOPE;
    for (; file; file = file->next_shard)
        NZ_TRY(nz_check_output(output, file->path, error));
    return NZ_OK;
}

nz_file_entry *nz_find_entry(const nz_tensor_file *file, const char *name) {
    nz_file_entry key = {.name = name};
    return file->count
               ? bsearch(&key, file->entries, (size_t)file->count, sizeof key, compare_by_name)
               : nullptr;
}

static nz_status reject_tensor_name(const nz_tensor_file *file, const char *glob, nz_error *error) {
    if (file->count < 1)
        return nz_bad_input(error, "the file holds no tensors");
    if (file->count == 1 && !*file->entries[0].name)
        return nz_bad_input(error, "its one tensor has no name, so leave out '%.80s'", glob);
    NZ_SCOPED(nz_malloc_cleanup) const char **names = calloc((size_t)file->count, sizeof *names);
    if (!names)
        return nz_out_of_memory(error);
    for (int64_t i = 0; i < file->count; i++) {
        names[i] = file->entries[i].name;
        if (strstr(names[i], glob))
            return nz_bad_input(
                error, "no tensor's full name is '%.80s'; the glob '*%.80s*' would match '%.120s'",
                glob, glob, names[i]);
    }
    return nz_reject_unknown_name(error, "tensor", glob, names, (int)file->count);
}

nz_status nz_tensor_file_match(const nz_tensor_file *file, const char *glob, int64_t **indices,
                               int64_t *count, nz_error *error) {
    /* HDF5's tools show names with a slash before them. */
    if (glob && *glob == '/' && file->count > 0 && *file->entries[0].name != '/' &&
        !nz_find_entry(file, glob))
        glob++;
    const nz_file_entry *exact = glob ? nz_find_entry(file, glob) : nullptr;
    *count = 0;
    *indices = calloc(exact ? 1 : (size_t)file->count + 1, sizeof **indices);
    if (!*indices)
        return nz_out_of_memory(error);
    if (exact)
        (*indices)[(*count)++] = exact - file->entries;
    for (int64_t i = 0; !exact && i < file->count; i++)
        if (!glob || fnmatch(glob, file->entries[i].name, 0) == 0)
            (*indices)[(*count)++] = i;
    for (int64_t i = 0; i < *count; i++)
        if (file->entries[(*indices)[i]].is_external)
            return nz_tensor_file_check_type(file, (*indices)[i], error);
    if (*count > 0)
        return NZ_OK;
    (void)nz_add_error_context(reject_tensor_name(file, glob ? glob : "*", error), error, "%s",
                               file->path);
    return NZ_BAD_INPUT;
}

nz_status nz_tensor_file_find(const nz_tensor_file *file, const char *name, int64_t *index,
                              nz_error *error) {
    NZ_ENTRY_SCOPE;
    NZ_SCOPED(nz_malloc_cleanup) int64_t *indices = nullptr;
    int64_t count;
    NZ_TRY(nz_tensor_file_match(file, name, &indices, &count, error));
    if (count > 1)
        return nz_bad_input(error, "%s: name one of the %" PRId64 " tensors%s (%s, %s%s)",
                            file->path, count, name ? " that match" : "",
                            file->entries[indices[0]].name, file->entries[indices[1]].name,
                            count > 2 ? ", ..." : "");
    *index = indices[0];
    return NZ_OK;
}

nz_status nz_check_tensor_index(const nz_tensor_file *file, int64_t index, nz_error *error) {
    if (index < 0 || index >= file->count)
        return nz_bad_input(error,
                            "%s has no tensor %" PRId64 ": expected an index in [0, %" PRId64 ")",
                            file->path, index, file->count);
    return NZ_OK;
}

nz_status nz_tensor_file_check_type(const nz_tensor_file *file, int64_t index, nz_error *error) {
    const nz_file_entry *entry = &file->entries[index];
    if (entry->unreadable)
        return nz_bad_input(error, "%s: tensor '%s': %s", file->path, entry->name,
                            entry->unreadable);
    return NZ_OK;
}
