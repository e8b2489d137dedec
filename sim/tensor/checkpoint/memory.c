/* A checkpoint in the caller's memory, as a tensor file that reads through a callback. */
#include "base/scope.h"
#include "numzoo/checkpoint.h"
#include "tensor/checkpoint/directory.h"
#include "tensor/checkpoint/quantized.h"

#include <string.h>

static nz_status read_tensor_bytes(const nz_file_entry *entry, int64_t size, void *data,
                                   nz_error *error) {
    auto source = &entry->holder->archive.memory;
    NZ_CALLBACK_SCOPE;
    if (!source->read_bytes(source->context, entry->member, size, data))
        return nz_failed(error, "cannot read it from memory");
    return NZ_OK;
}

static nz_status add_tensor(nz_tensor_file *file, const nz_tensor_description *tensor,
                            nz_error *error) {
    nz_file_entry *entry;
    NZ_TRY(nz_add_entry(file, tensor->name, strlen(tensor->name), &entry, error));
    NZ_TRY(nz_set_entry_layout(
        entry, nz_tensor_view(nullptr, tensor->type, tensor->rank, tensor->shape), error));
    entry->member = file->count - 1;
    entry->needs_archive_reader = true;
    if (tensor->tied_to)
        entry->tied_to = nz_add_string(&file->strings, "%s", tensor->tied_to);
    if (tensor->unsupported_type)
        entry->unreadable = nz_add_string(&file->strings, "its type is %.80s, which cannot be read",
                                          tensor->unsupported_type);
    if (tensor->unsupported_type && tensor->is_packed) {
        entry->packing = "a quantized tensor type";
        entry->packed_value_count = nz_tensor_count(&entry->layout);
    }
    return NZ_OK;
}

nz_status nz_tensor_file_open_memory(const nz_memory_checkpoint *checkpoint, nz_tensor_file **file,
                                     nz_error *error) {
    NZ_ENTRY_SCOPE;
    NZ_SCOPED(nz_tensor_file_cleanup) nz_tensor_file *opened = nullptr;
    NZ_TRY(nz_tensor_file_new(checkpoint->name, &opened, error));
    opened->read_archive = read_tensor_bytes;
    opened->archive.memory.read_bytes = checkpoint->read_bytes;
    opened->archive.memory.context = checkpoint->context;
    for (int64_t i = 0; i < checkpoint->tensor_count; i++)
        NZ_TRY(nz_add_error_context(add_tensor(opened, &checkpoint->tensors[i], error), error,
                                    "tensor '%.200s'", checkpoint->tensors[i].name));
    NZ_TRY(nz_sort_entries(opened, error));
    if (checkpoint->config_json)
        NZ_TRY(nz_add_error_context(
            nz_parse_model_config(checkpoint->config_json, &opened->config, error), error,
            "config_json"));
    NZ_TRY(nz_identify_quantized_weights(opened, false, error));
    *file = opened;
    opened = nullptr;
    return NZ_OK;
}
