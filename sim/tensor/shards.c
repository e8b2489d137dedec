/* A sharded checkpoint: a JSON index whose `weight_map` names the file that holds each tensor. */
#include "base/memory.h"
#include "tensor/readers.h"

#include <jansson.h>
#include <string.h>

constexpr int64_t MAX_INDEX_SIZE = 100'000'000;

/* Adds the tensors that `weight_map` assigns to `shard_name`, and deletes them from it. If both are
 * nullptr, it adds all the tensors of the shard. */
static nz_status add_shard(nz_tensor_file *file, const char *path, json_t *weight_map,
                           const json_t *shard_name, nz_error *error) {
    nz_tensor_file *shard;
    NZ_TRY(nz_tensor_file_new(path, &shard, error));
    shard->next_shard = file->next_shard;
    file->next_shard = shard;
    NZ_TRY(nz_read_contents(shard, nullptr, error));
    for (int64_t i = 0; i < shard->count; i++) {
        if (weight_map &&
            !json_equal(json_object_get(weight_map, shard->entries[i].name), shard_name))
            continue;
        nz_file_entry *entry;
        NZ_TRY(nz_add_entry(file, "", 0, &entry, error));
        *entry = shard->entries[i];
        json_object_del(weight_map, entry->name);
    }
    return NZ_OK;
}

/* An index file is untrusted, so its paths must not escape its directory. */
static bool is_inside_directory(const char *name) {
    return *name != '/' && strncmp(name, "../", 3) != 0 && !strstr(name, "/../");
}

nz_status nz_index_read_contents(nz_tensor_file *file, nz_error *error) {
    NZ_SCOPED(nz_malloc_cleanup) char *text = nullptr;
    NZ_TRY(
        nz_read_text_at(file->descriptor, 0, file->opened.st_size, MAX_INDEX_SIZE, &text, error));
    json_error_t json_error;
    json_auto_t *index = json_loads(text, JSON_REJECT_DUPLICATES, &json_error);
    if (!index)
        return nz_bad_input(error, "line %d: not valid JSON: %s", json_error.line, json_error.text);
    json_t *weight_map = json_object_get(index, "weight_map");
    if (!json_is_object(weight_map))
        return nz_bad_input(error, "JSON without a weight_map is not a checkpoint's index");
    /* Each iteration opens the shard of the first tensor that is left. */
    for (void *first; !file->strings.failed && (first = json_object_iter(weight_map));) {
        const char *name = nz_add_string(&file->strings, "%s", json_object_iter_key(first));
        json_auto_t *shard_name = json_incref(json_object_iter_value(first));
        if (!json_is_string(shard_name) || !is_inside_directory(json_string_value(shard_name)))
            return nz_bad_input(
                error, "weight_map['%.200s']: expected the name of a file in the index's directory",
                name);
        const nz_path path = nz_get_sibling_path(file->path, json_string_value(shard_name));
        NZ_TRY(add_shard(file, path.chars, weight_map, shard_name, error));
        if (json_object_get(weight_map, name))
            return nz_bad_input(error, "%s lacks the tensor '%.200s'", path.chars, name);
    }
    return NZ_OK;
}

nz_status nz_read_numbered_shards(nz_tensor_file *file, int stem_length, int shard_count,
                                  nz_error *error) {
    for (int number = 1; number <= shard_count; number++) {
        const nz_path path = nz_format_path("%.*s-%05d-of-%05d.safetensors", stem_length,
                                            file->path, number, shard_count);
        NZ_TRY(add_shard(file, path.chars, nullptr, nullptr, error));
    }
    return nz_sort_entries(file, error);
}
