#include "backend/gather.h"

#include "backend/backend.h"
#include "base/memory.h"

#include <stdlib.h>

typedef struct {
    nz_gather_entry *entries;
    int64_t count, replayed_count;
    bool is_replaying, is_out_of_memory;
} gather_log;

static thread_local gather_log pending;

double nz_gather_device_value(const nz_tensor *dense, int64_t index) {
    if (pending.is_replaying)
        return pending.replayed_count < pending.count
                   ? pending.entries[pending.replayed_count++].value
                   : NAN;
    if (!nz_grow_array(&pending.entries, pending.count, sizeof *pending.entries)) {
        pending.is_out_of_memory = true;
        return 0;
    }
    pending.entries[pending.count++].tagged_address =
        (uintptr_t)nz_element(dense, index) | (uint64_t)dense->type << NZ_TYPE_TAG_SHIFT;
    return 0;
}

nz_status nz_run_with_gather(void (*sample)(void *context), void *context, nz_error *error) {
    sample(context);
    const nz_backend *backend = nz_get_backend();
    int64_t batch_size = backend->capabilities.workspace_bytes / (int64_t)sizeof(nz_gather_entry);
    nz_status status = pending.is_out_of_memory ? nz_out_of_memory(error) : NZ_OK;
    for (int64_t start = 0; status == NZ_OK && start < pending.count; start += batch_size)
        status = backend->gather_values(pending.entries + start,
                                        NZ_MIN(batch_size, pending.count - start), error);
    pending.is_replaying = true;
    if (status == NZ_OK && pending.count > 0)
        sample(context);
    free(pending.entries);
    pending = (gather_log){};
    return status;
}
