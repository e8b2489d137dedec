/* Loading a file's tensor into private memory, in the machine's byte order. */
#include "base/memory.h"
#include "base/parallel.h"
#include "tensor/copy.h"
#include "tensor/read.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

constexpr int64_t BATCH_BYTES = 64 * NZ_READ_CHUNK_BYTES;

static void swap_bytes(char *data, int64_t count, int64_t size) {
    NZ_PARALLEL_FOR (i, count, count > 1 << 16)
        for (char *low = data + i * size, *high = low + size - 1; low < high; low++, high--) {
            char byte = *low;
            *low = *high;
            *high = byte;
        }
}

/* Converts to binary64 in place. Returns false if a value is inexact, which would be double
 * rounding. */
static bool narrow_long_doubles(char *data, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        long double extended;
        memcpy(&extended, data + (size_t)i * sizeof extended, sizeof extended);
        double converted = (double)extended;
        if (converted != extended && !isnan(converted))
            return false;
        memcpy(data + (size_t)i * sizeof converted, &converted, sizeof converted);
    }
    return true;
}

/* Allocates `layout`, whose type is at least as wide as the entry's, and reads to the start of its
 * buffer the entry's values from index `first`. Adds the stored bytes to `checksum`. */
static nz_status read_values(const nz_file_entry *entry, int64_t first, nz_tensor layout,
                             nz_tensor *tensor, uint64_t *checksum, nz_error *error) {
    const int64_t count = nz_tensor_count(&layout), item_size = nz_get_stored_item_size(entry);
    NZ_SCOPED(nz_tensor_free) nz_tensor loaded = layout;
    loaded.data = loaded.owner =
        nz_buffer_new(count, NZ_MAX((size_t)item_size, nz_dtype_size(layout.type)));
    loaded.release = nz_buffer_free;
    if (!loaded.data)
        return nz_failed(error, "%s: out of memory for a %s tensor of shape %s",
                         entry->holder->path, nz_dtype_name(entry->layout.type),
                         nz_shape_to_text(&entry->layout).chars);
    if (count > 0)
        NZ_TRY(nz_read_stored_bytes(entry, first * item_size, count * item_size, loaded.data,
                                    checksum, error));
    if (entry->swapped)
        swap_bytes(loaded.data, count, item_size);
    if (entry->long_double && !narrow_long_doubles(loaded.data, count))
        return nz_bad_input(error,
                            "%s: binary64 cannot hold its long double values; round them first "
                            "with astype('float64')",
                            entry->holder->path);
    *tensor = nz_tensor_take(&loaded);
    return NZ_OK;
}

static nz_status convert_bytes_to_bfloat16(const nz_tensor *from, const nz_tensor *to,
                                           nz_error *error) {
    constexpr int64_t CODE_COUNT = 256;
    uint8_t codes[CODE_COUNT];
    uint32_t binary32_bits[CODE_COUNT];
    for (int code = 0; code < CODE_COUNT; code++)
        codes[code] = (uint8_t)code;
    nz_tensor code_tensor = nz_tensor_view(codes, from->type, 1, &CODE_COUNT);
    nz_tensor values = nz_tensor_view(binary32_bits, NZ_F32, 1, &CODE_COUNT);
    NZ_TRY(nz_copy_on_host(&code_tensor, (nz_copy_options){}, &values, error));
    int64_t count = nz_tensor_count(from);
    NZ_PARALLEL_FOR (i, count, count > 1 << 16)
        ((uint16_t *)to->data)[i] = (uint16_t)(binary32_bits[((uint8_t *)from->data)[i]] >> 16);
    return NZ_OK;
}

/* Converts the values of `stored_type` at the start of the tensor's buffer. Each step converts the
 * upper half of those that remain. If the type is wider, their destination lies beyond all that
 * remain; otherwise, and for the last value, each value replaces only itself. */
static nz_status widen_in_place(const nz_tensor *tensor, nz_dtype stored_type, nz_error *error) {
    for (int64_t end = nz_tensor_count(tensor), count; end > 0; end -= count) {
        count = NZ_MAX(end / 2, 1);
        char *source = (char *)tensor->data + (size_t)(end - count) * nz_dtype_size(stored_type);
        const nz_tensor from = nz_tensor_view(source, stored_type, 1, &count);
        const nz_tensor to =
            nz_tensor_view(nz_element(tensor, end - count), tensor->type, 1, &count);
        NZ_TRY(to.type == NZ_BF16 ? convert_bytes_to_bfloat16(&from, &to, error)
                                  : nz_copy_on_host(&from, (nz_copy_options){}, &to, error));
    }
    return NZ_OK;
}

nz_status nz_tensor_file_load_as(const nz_tensor_file *file, int64_t index, nz_dtype stored_type,
                                 nz_dtype type, nz_tensor *tensor, nz_error *error) {
    nz_file_entry *entry = &file->entries[index];
    NZ_TRY(nz_tensor_file_check_type(file, index, error));
    /* A concurrent write is detectable only by comparing two reads. */
    if (!entry->has_checksum)
        NZ_TRY(nz_tensor_file_verify(file, index, error));
    nz_tensor layout = entry->layout;
    layout.type = type;
    NZ_SCOPED(nz_tensor_free) nz_tensor loaded = {};
    uint64_t checksum = 0;
    NZ_TRY(read_values(entry, 0, layout, &loaded, &checksum, error));
    NZ_TRY(nz_compare_checksum(entry, checksum, error));
    if (type != stored_type)
        NZ_TRY(widen_in_place(&loaded, stored_type, error));
    *tensor = nz_tensor_take(&loaded);
    return NZ_OK;
}

nz_status nz_tensor_file_load_prefix(const nz_tensor_file *file, int64_t index, int64_t max_count,
                                     nz_tensor *prefix, nz_error *error) {
    NZ_TRY(nz_tensor_file_check_type(file, index, error));
    const nz_file_entry *entry = &file->entries[index];
    int64_t count = NZ_MIN(max_count, nz_tensor_count(&entry->layout));
    return read_values(entry, 0, nz_tensor_view(nullptr, entry->layout.type, 1, &count), prefix,
                       &(uint64_t){0}, error);
}

/* Holds one batch in memory. An archive reader decodes the entire tensor at once. */
static nz_status hash_entry(nz_file_entry *entry, XXH3_state_t *state, nz_error *error) {
    const int64_t total = nz_tensor_count(&entry->layout);
    const int64_t batch_size =
        entry->needs_archive_reader ? total : BATCH_BYTES / nz_get_stored_item_size(entry);
    uint64_t checksum = 0;
    for (int64_t first = 0; first < total; first += batch_size) {
        const int64_t count = NZ_MIN(batch_size, total - first);
        NZ_SCOPED(nz_tensor_free) nz_tensor batch = {};
        NZ_TRY(read_values(entry, first, nz_tensor_view(nullptr, entry->layout.type, 1, &count),
                           &batch, &checksum, error));
        XXH3_64bits_update(state, batch.data, (size_t)count * nz_dtype_size(batch.type));
    }
    return nz_compare_checksum(entry, checksum, error);
}

static void free_hash_state(XXH3_state_t **state) {
    XXH3_freeState(*state);
}

nz_status nz_tensor_file_hash(const nz_tensor_file *file, int64_t index, uint64_t *hash,
                              nz_error *error) {
    nz_file_entry *entry = &file->entries[index];
    if (!entry->has_hash) {
        NZ_TRY(nz_tensor_file_check_type(file, index, error));
        NZ_SCOPED(free_hash_state) XXH3_state_t *state = XXH3_createState();
        if (!state)
            return nz_out_of_memory(error);
        XXH3_64bits_reset(state);
        NZ_TRY(hash_entry(entry, state, error));
        const nz_weight_scale *scale = entry->scale;
        if (scale)
            XXH3_64bits_update(state, scale->block_shape, sizeof scale->block_shape);
        for (int i = 0; scale && i < scale->parameter_count; i++)
            NZ_TRY(hash_entry(&file->entries[scale->parameter_indices[i]], state, error));
        entry->hash = XXH3_64bits_digest(state);
        entry->has_hash = true;
    }
    *hash = entry->hash;
    return NZ_OK;
}
