#include "tensor/checkpoint/names.h"

#include <stdlib.h>
#include <string.h>

constexpr int MAX_NEIGHBOR_COUNT = 64;
constexpr int MAX_FIRST_ENTRY_COUNT = 256;
constexpr int MAX_NAME_SIZE = 1024;

bool nz_equals_any(const char *text, const char *words) {
    return nz_find_matching_word(words, text, NZ_MATCH_ALL) >= 0;
}

bool nz_ends_with_any(const char *text, const char *words) {
    return nz_find_matching_word(words, text, NZ_MATCH_SUFFIX) >= 0;
}

bool nz_contains_any(const char *text, const char *words) {
    return nz_find_matching_word(words, text, NZ_MATCH_SUBSTRING) >= 0;
}

size_t nz_get_parent_length(const char *name, size_t length) {
    length -= length > 0;
    while (length > 0 && name[length - 1] != '.' && name[length - 1] != '/')
        length--;
    return length;
}

const char *nz_get_leaf_name(const char *name) {
    return name + nz_get_parent_length(name, strlen(name));
}

const nz_file_entry *nz_find_related_entry(const nz_tensor_file *file, const char *name,
                                           size_t prefix_length, const char *suffixes) {
    char related_name[MAX_NAME_SIZE];
    for (size_t length; *suffixes; suffixes += length + (suffixes[length] == '|')) {
        length = strcspn(suffixes, "|");
        if (prefix_length + length >= sizeof related_name)
            continue;
        memcpy(related_name, name, prefix_length);
        memcpy(related_name + prefix_length, suffixes, length);
        related_name[prefix_length + length] = '\0';
        const nz_file_entry *related = nz_find_entry(file, related_name);
        if (related)
            return related;
    }
    return nullptr;
}

const nz_file_entry *nz_find_sibling(const nz_tensor_file *file, const nz_file_entry *entry,
                                     const char *leaf_names) {
    size_t module_length = nz_get_parent_length(entry->name, strlen(entry->name));
    return nz_find_related_entry(file, entry->name, module_length, leaf_names);
}

const nz_file_entry *nz_find_suffixed(const nz_tensor_file *file, const nz_file_entry *entry,
                                      const char *suffixes) {
    return nz_find_related_entry(file, entry->name, strlen(entry->name), suffixes);
}

/* Entries are sorted by name, so those with a prefix are contiguous. Binary search gives the index
 * nearest to `limit`, which is excluded, of an entry that shares the prefix of entry `index`. */
static int64_t find_prefix_boundary(const nz_tensor_file *file, int64_t index, int64_t limit,
                                    size_t prefix_length) {
    for (limit = NZ_MAX(-1, NZ_MIN(limit, file->count)); llabs(limit - index) > 1;) {
        const int64_t middle = (index + limit) / 2;
        if (strncmp(file->entries[middle].name, file->entries[index].name, prefix_length) == 0)
            index = middle;
        else
            limit = middle;
    }
    return index;
}

nz_entry_range nz_get_neighbors(const nz_tensor_file *file, const nz_file_entry *entry,
                                size_t prefix_length) {
    const int64_t index = entry - file->entries, distance = MAX_NEIGHBOR_COUNT + 1;
    const int64_t first = find_prefix_boundary(file, index, index - distance, prefix_length);
    const int64_t last = find_prefix_boundary(file, index, index + distance, prefix_length);
    return (nz_entry_range){file->entries + first, file->entries + last + 1};
}

nz_entry_range nz_get_first_entries(const nz_tensor_file *file, const nz_file_entry *entry,
                                    size_t prefix_length) {
    const int64_t first = find_prefix_boundary(file, entry - file->entries, -1, prefix_length);
    const int64_t last =
        find_prefix_boundary(file, first, first + MAX_FIRST_ENTRY_COUNT, prefix_length);
    return (nz_entry_range){file->entries + first, file->entries + last + 1};
}
