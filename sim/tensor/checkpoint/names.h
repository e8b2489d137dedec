/* Tensor names, as paths of modules that dots or slashes separate. */
#ifndef NZ_TENSOR_CHECKPOINT_NAMES_H
#define NZ_TENSOR_CHECKPOINT_NAMES_H

#include "tensor/file.h"

/* `words` is a list separated by '|'. These comparisons ignore ASCII case. */
bool nz_equals_any(const char *text, const char *words);
bool nz_ends_with_any(const char *text, const char *words);
bool nz_contains_any(const char *text, const char *words);

/* The length of the path that encloses the first `length` characters of `name`, with its trailing
 * separator: 4 for "a.b.weight", then 2, then 0. */
size_t nz_get_parent_length(const char *name, size_t length);

/* The last component of `name`. */
const char *nz_get_leaf_name(const char *name);

/* The entry named by the first `prefix_length` characters of `name` and then one of `suffixes`,
 * which is a list separated by '|'; or nullptr. */
const nz_file_entry *nz_find_related_entry(const nz_tensor_file *file, const char *name,
                                           size_t prefix_length, const char *suffixes);

/* The same, where the prefix is the path of the entry's module, or the entry's full name. */
const nz_file_entry *nz_find_sibling(const nz_tensor_file *file, const nz_file_entry *entry,
                                     const char *leaf_names);
const nz_file_entry *nz_find_suffixed(const nz_tensor_file *file, const nz_file_entry *entry,
                                      const char *suffixes);

typedef struct {
    const nz_file_entry *begin, *end;
} nz_entry_range;

/* The entries around `entry` that share the first `prefix_length` characters of its name. At most
 * 64 on each side are included, so that a search for each entry takes linear time in total. */
nz_entry_range nz_get_neighbors(const nz_tensor_file *file, const nz_file_entry *entry,
                                size_t prefix_length);

/* The first 256 or fewer entries of the file with that prefix, which ends in a separator. */
nz_entry_range nz_get_first_entries(const nz_tensor_file *file, const nz_file_entry *entry,
                                    size_t prefix_length);

#endif
