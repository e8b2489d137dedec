/* The table of contents that each kind of tensor file is read into. */
#ifndef NZ_TENSOR_FILE_H
#define NZ_TENSOR_FILE_H

#include "base/text.h"
#include "numzoo/files.h"
#include "tensor/input.h"
#include "tensor/tensor.h"

/* A weight's value is (code - zero point) * scale. */
typedef struct {
    int64_t parameter_indices[2];     /* in the file: the scale's, then the zero point's */
    int parameter_count;              /* 1 if there is no zero point */
    int64_t grid_shape[NZ_MAX_RANK];  /* the scale's shape, with the weight's rank */
    int64_t block_shape[NZ_MAX_RANK]; /* the codes that share a scale */
} nz_weight_scale;

/* The fields of a Hugging Face config.json that describe how weights are stored. An absent field
 * is 0 or "". */
typedef struct {
    char model_type[64], quant_method[64];
    int64_t hidden_size;
    bool is_quantized;
    int64_t weight_bits;
    int64_t weight_block_size[2]; /* the rows and columns that share a scale */
} nz_model_config;

/* Its strings belong to the file, or to one of its shards. */
typedef struct {
    const char *name;
    nz_tensor layout;             /* type, shape and strides; no data */
    const nz_tensor_file *holder; /* the file or shard that contains the data */
    int64_t member;               /* of an archive */
    int64_t offset, bytes;        /* in the holder or the member */
    bool swapped;                 /* stored in the other byte order */
    bool long_double;             /* stored as the C type, and loaded as binary64 */
    bool needs_archive_reader;    /* not one range of the holder's bytes */
    bool is_external;             /* its data is in other files; `unreadable` says how */
    const char *unreadable;       /* why it cannot be loaded, or nullptr */
    bool has_checksum, has_hash;
    uint64_t checksum; /* of the stored bytes at the first complete read */
    uint64_t hash;     /* cached by nz_tensor_file_hash */

    nz_weight_scale *scale;     /* what its codes are multiplied by when it is loaded, or nullptr */
    bool has_unmatched_scale;   /* it needs a scale that is missing or does not fit */
    const char *packing;        /* the name of the layout of packed weights, or nullptr */
    int64_t packed_value_count; /* the number of weights that the entry packs */
    const char *tied_to;        /* the name of a tensor that shares its memory, or nullptr */
} nz_file_entry;

struct nz_tensor_file {
    int descriptor; /* -1 for tensors in memory, and for shards without an index */
    struct stat opened;
    nz_file_entry *entries;
    int64_t count;
    nz_string_list strings;
    nz_tensor_file *next_shard; /* a checkpoint is the head of the list of its shards */
    /* For data that a library decodes. `read_archive` reads the first `size` bytes of an entry. */
    nz_status (*read_archive)(const nz_file_entry *entry, int64_t size, void *data,
                              nz_error *error);
    void (*close_archive)(nz_tensor_file *file);
    union {
        struct zip *zip;
        int64_t hdf5;
        struct {
            bool (*read_bytes)(void *context, int64_t index, int64_t size, void *data);
            void *context;
        } memory;
    } archive;
    nz_model_config config;
    char path[];
};

/* An empty table of contents. */
nz_status nz_tensor_file_new(const char *path, nz_tensor_file **file, nz_error *error);

/* Adds an entry that is all zeros but for a copy of the name and its holder. A reader sets
 * `unreadable` for an unsupported tensor, so that the file's other tensors can still be loaded. */
nz_status nz_add_entry(nz_tensor_file *file, const char *name, size_t length, nz_file_entry **entry,
                       nz_error *error);

/* Validates `layout`, and sets the entry's `layout` and `bytes`. */
nz_status nz_set_entry_layout(nz_file_entry *entry, nz_tensor layout, nz_error *error);

static inline int64_t nz_get_stored_item_size(const nz_file_entry *entry) {
    return (int64_t)(entry->long_double ? sizeof(long double) : nz_dtype_size(entry->layout.type));
}

/* Sorts the entries by name, and refuses duplicates. */
nz_status nz_sort_entries(nz_tensor_file *file, nz_error *error);

bool nz_is_hdf5(const char *path);

/* Atomically writes a dense tensor that is in host memory. */
nz_status nz_npy_write(const char *path, const nz_tensor *dense, nz_error *error);

/* The entry of exactly that name, or nullptr. */
nz_file_entry *nz_find_entry(const nz_tensor_file *file, const char *name);

/* Lists, in a block from malloc, the tensors that a glob matches; nullptr matches all. A tensor of
 * exactly that name is the only match. Fails if there is none, or if one is external. */
nz_status nz_tensor_file_match(const nz_tensor_file *file, const char *glob, int64_t **indices,
                               int64_t *count, nz_error *error);

nz_status nz_check_tensor_index(const nz_tensor_file *file, int64_t index, nz_error *error);

/* Fails if the tensor has a type that cannot be loaded. */
nz_status nz_tensor_file_check_type(const nz_tensor_file *file, int64_t index, nz_error *error);

/* As nz_check_unmodified, for the files that hold and list a tensor. It reads no data. */
nz_status nz_tensor_file_check_unchanged(const nz_tensor_file *file, int64_t index,
                                         nz_error *error);

/* Also reads the tensor, and fails if its bytes differ from those of the first verification, hash
 * or load. Every load makes the same comparison. */
nz_status nz_tensor_file_verify(const nz_tensor_file *file, int64_t index, nz_error *error);

/* Loads a tensor without applying its scale. Its bytes are read as `stored_type`, which has the
 * size of the entry's type, and converted to `type`: the same, its dense type, or bfloat16 for
 * bytes. */
nz_status nz_tensor_file_load_as(const nz_tensor_file *file, int64_t index, nz_dtype stored_type,
                                 nz_dtype type, nz_tensor *tensor, nz_error *error);

/* Loads up to `max_count` values in storage order, as a vector of the stored type. It reads no
 * more than those. */
nz_status nz_tensor_file_load_prefix(const nz_tensor_file *file, int64_t index, int64_t max_count,
                                     nz_tensor *prefix, nz_error *error);

/* Loads a tensor as nz_tensor_compact gives it, never holding all of it twice if it is row-major.
 * Without a GPU, bytes widen only to bfloat16, which holds every 8-bit type exactly. */
nz_status nz_tensor_file_load_compact(const nz_tensor_file *file, int64_t index, nz_tensor *compact,
                                      nz_error *error);

/* The 64-bit XXH3 hash of the tensor's bytes, in the machine's byte order. It is cached. */
nz_status nz_tensor_file_hash(const nz_tensor_file *file, int64_t index, uint64_t *hash,
                              nz_error *error);

/* The bits that the file spends on each value of a tensor, with its scales and zero points. */
double nz_get_stored_bits_per_value(const nz_tensor_file *file, int64_t index);

/* For NZ_SCOPED. */
void nz_tensor_file_cleanup(nz_tensor_file **file);

#endif
