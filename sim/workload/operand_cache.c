#include "workload/operand_cache.h"

#include <stdlib.h>
#include <string.h>

/* A nominal overhead per entry, which bounds the length of the list to search. */
constexpr int ENTRY_BYTES = 64 << 10;

struct nz_cached_operand {
    nz_cached_operand *older;
    nz_operand operand;
    int64_t bytes;
    int slot;
    char spec[];
};

static int64_t count_owned_bytes(const nz_tensor *tensor) {
    return tensor->release ? nz_tensor_count(tensor) * (int64_t)nz_dtype_size(tensor->type) : 0;
}

const nz_operand *nz_cache_find(nz_operand_cache *cache, int slot, const char *spec) {
    for (nz_cached_operand **link = &cache->newest; *link; link = &(*link)->older) {
        nz_cached_operand *entry = *link;
        if (entry->slot == slot && strcmp(entry->spec, spec) == 0) {
            *link = entry->older;
            entry->older = cache->newest;
            cache->newest = entry;
            return &entry->operand;
        }
    }
    return nullptr;
}

const nz_operand *nz_cache_add(nz_operand_cache *cache, int slot, const char *spec,
                               nz_operand *operand) {
    size_t length = strlen(spec) + 1;
    nz_cached_operand *entry = malloc(sizeof *entry + length);
    if (!entry)
        return nullptr;
    entry->older = cache->newest;
    entry->operand = *operand;
    entry->bytes = ENTRY_BYTES + 2 * (int64_t)length + count_owned_bytes(&operand->values) +
                   count_owned_bytes(&operand->factors) +
                   (operand->block_scales ? count_owned_bytes(&operand->block_scales->scales) : 0);
    entry->slot = slot;
    memcpy(entry->spec, spec, length);
    *operand = (nz_operand){};
    cache->newest = entry;
    return &entry->operand;
}

static void free_entries(nz_cached_operand **link) {
    while (*link) {
        nz_cached_operand *entry = *link;
        *link = entry->older;
        nz_operand_free(&entry->operand);
        free(entry);
    }
}

void nz_cache_trim(nz_operand_cache *cache, int pinned_count) {
    nz_cached_operand **link = &cache->newest;
    for (int64_t bytes = 0; *link; link = &(*link)->older, pinned_count--) {
        bytes += (*link)->bytes;
        if (bytes > cache->limit && pinned_count <= 0)
            break;
    }
    free_entries(link);
}

void nz_cache_clear(nz_operand_cache *cache) {
    free_entries(&cache->newest);
}
