/* An LRU cache of the quantized operands that a job reuses between points. */
#ifndef NZ_WORKLOAD_OPERAND_CACHE_H
#define NZ_WORKLOAD_OPERAND_CACHE_H

#include "base/error.h"
#include "quantize/operand.h"

typedef struct nz_cached_operand nz_cached_operand;

/* Initialize `limit`, and zero the rest. A slot identifies one of the job's tensors. */
typedef struct {
    nz_cached_operand *newest;
    int64_t limit; /* bytes */
} nz_operand_cache;

/* The operand of this slot and canonical spec, or nullptr. It becomes the newest. */
const nz_operand *nz_cache_find(nz_operand_cache *cache, int slot, const char *spec);

/* Moves `operand` into the cache, zeroing it. Returns its new address, or nullptr if memory ran
 * out. */
const nz_operand *nz_cache_add(nz_operand_cache *cache, int slot, const char *spec,
                               nz_operand *operand);

/* Evicts the oldest operands until the rest fit the limit, but keeps the `pinned_count` newest. */
void nz_cache_trim(nz_operand_cache *cache, int pinned_count);
void nz_cache_clear(nz_operand_cache *cache);

#endif
