/* .safetensors files: a length, a JSON table of contents, then little-endian row-major data. */
#include "base/memory.h"
#include "tensor/readers.h"

#include <endian.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct {
    const char *name;
    nz_dtype type;
} types[] = {{"F32", NZ_F32},
             {"F64", NZ_F64},
             {"F16", NZ_F16},
             {"BF16", NZ_BF16},
             {"I8", NZ_I8},
             {"I16", NZ_I16},
             {"I32", NZ_I32},
             {"I64", NZ_I64},
             {"U8", NZ_U8},
             {"U16", NZ_U16},
             {"U32", NZ_U32},
             {"U64", NZ_U64},
             {"BOOL", NZ_U8},
             {"F8_E4M3", NZ_E4M3},
             {"F8_E5M2", NZ_E5M2},
             {"F8_E4M3FNUZ", NZ_E4M3FNUZ},
             {"F8_E5M2FNUZ", NZ_E5M2FNUZ},
             {"F8_E8M0", NZ_E8M0}};

static nz_status read_entry(nz_tensor_file *file, json_t *description, int64_t data_start,
                            nz_file_entry *entry, nz_error *error) {
    const char *type_name;
    json_t *sizes;
    json_int_t begin, end;
    if (json_unpack(description, "{s:s, s:o, s:[II!]}", "dtype", &type_name, "shape", &sizes,
                    "data_offsets", &begin, &end) != 0 ||
        !json_is_array(sizes) || !*type_name)
        return nz_bad_input(error, "needs dtype, shape and two data_offsets");
    int rank = (int)json_array_size(sizes), type_index = 0;
    int64_t shape[NZ_MAX_RANK] = {};
    for (int axis = 0; axis < NZ_MIN(rank, NZ_MAX_RANK); axis++) {
        json_t *size = json_array_get(sizes, (size_t)axis);
        if (!json_is_integer(size))
            return nz_bad_input(error, "shape[%d]: expected an integer", axis);
        shape[axis] = json_integer_value(size);
    }
    while (type_index < NZ_COUNT(types) && strcmp(type_name, types[type_index].name) != 0)
        type_index++;
    if (type_index == NZ_COUNT(types))
        entry->unreadable = nz_add_string(
            &file->strings, "its type is %.40s (allowed: F64, F32, F16, BF16, F8, integers, BOOL)",
            type_name);
    const nz_dtype type = entry->unreadable ? NZ_U8 : types[type_index].type;
    NZ_TRY(nz_set_entry_layout(entry, nz_tensor_view(nullptr, type, rank, shape), error));
    if (entry->unreadable &&
        (strncmp(type_name, "F4", 2) == 0 || strncmp(type_name, "F6", 2) == 0)) {
        entry->packing = "an FP4 or FP6 type";
        entry->packed_value_count = nz_tensor_count(&entry->layout);
    }
    if (begin < 0 || end < begin || end > file->opened.st_size - data_start)
        return nz_bad_input(error,
                            "data_offsets %lld to %lld lie outside the %" PRId64
                            " bytes of data; is the file truncated?",
                            begin, end, file->opened.st_size - data_start);
    if (!entry->unreadable && entry->bytes != end - begin)
        return nz_bad_input(error, "%s of shape %s needs %" PRId64 " bytes, not %lld", type_name,
                            nz_shape_to_text(&entry->layout).chars, entry->bytes, end - begin);
    entry->offset = data_start + begin;
    entry->bytes = end - begin;
    entry->swapped = NZ_BIG_ENDIAN;
    return NZ_OK;
}

static int compare_by_offset(const void *left, const void *right) {
    const nz_file_entry *a = left, *b = right;
    int64_t difference = a->offset != b->offset ? a->offset - b->offset : a->bytes - b->bytes;
    return (difference > 0) - (difference < 0);
}

static nz_status check_overlaps(nz_tensor_file *file, nz_error *error) {
    if (file->count == 0)
        return NZ_OK;
    qsort(file->entries, (size_t)file->count, sizeof *file->entries, compare_by_offset);
    for (const nz_file_entry *entry = file->entries; entry + 1 < file->entries + file->count;
         entry++)
        if (entry->offset + entry->bytes > entry[1].offset)
            return nz_bad_input(error, "the data of tensors '%s' and '%s' overlap", entry->name,
                                entry[1].name);
    return NZ_OK;
}

nz_status nz_safetensors_read_contents(nz_tensor_file *file, nz_error *error) {
    constexpr int64_t MAX_HEADER_SIZE = 100'000'000; /* the format's own limit */
    uint64_t length = 0;
    int64_t data_start;
    if (pread(file->descriptor, &length, sizeof length, 0) != sizeof length ||
        ckd_add(&data_start, le64toh(length), sizeof length) || data_start > file->opened.st_size)
        return nz_bad_input(error, "header length %" PRIu64 ": the file ends within its header",
                            le64toh(length));
    NZ_SCOPED(nz_malloc_cleanup) char *text = nullptr;
    NZ_TRY(nz_read_text_at(file->descriptor, sizeof length, (int64_t)le64toh(length),
                           MAX_HEADER_SIZE, &text, error));
    json_error_t json_error;
    json_auto_t *header = json_loads(text, JSON_REJECT_DUPLICATES, &json_error);
    if (!header)
        return nz_bad_input(error, "the safetensors header is not valid JSON: %s", json_error.text);
    const char *name;
    json_t *description;
    json_object_foreach(header, name, description) {
        if (strcmp(name, "__metadata__") == 0)
            continue;
        nz_file_entry *entry;
        NZ_TRY(nz_add_entry(file, name, strlen(name), &entry, error));
        NZ_TRY(nz_add_error_context(read_entry(file, description, data_start, entry, error), error,
                                    "tensor '%s'", name));
    }
    return check_overlaps(file, error);
}
