/* A YAML document as a plain tree, with aliases expanded and merge keys applied, and readers for
 * its values whose failures name the file, the line and the key. */
#ifndef NZ_SWEEP_DOCUMENT_H
#define NZ_SWEEP_DOCUMENT_H

#include "sweep/arena.h"

typedef enum { NZ_NULL_NODE, NZ_SCALAR_NODE, NZ_LIST_NODE, NZ_MAP_NODE } nz_node_kind;

typedef struct nz_node {
    nz_node_kind kind;
    bool is_unquoted;
    int line;
    const char *file;
    const char *key;  /* its key in a map; an item of a list has the list's key */
    const char *text; /* "" unless it is a scalar */
    struct nz_node *items;
    int64_t count;
} nz_node;

/* The tree is allocated in `arena`. `file` is the name for messages, and must outlive it. */
nz_status nz_parse_document(const char *file, const char *text, nz_arena *arena, nz_node *root,
                            nz_error *error);

/* If `status` is a failure, prefixes its message with the node's location. Returns `status`. */
nz_status nz_add_node_context(const nz_node *node, nz_status status, nz_error *error);
#define nz_reject_node(node, error, ...)                                                           \
    ((void)nz_add_node_context(node, nz_bad_input(error, __VA_ARGS__), error), NZ_BAD_INPUT)

/* Refuses a value with "expected EXPECTED, not VALUE". */
nz_status nz_reject_value(const nz_node *node, const char *expected, nz_error *error);

/* Refuses a node that is not a map, or has a key outside both nullptr-ended lists. `more` may be
 * nullptr. */
nz_status nz_check_keys(const nz_node *map, const char *const *keys, const char *const *more,
                        nz_error *error);

/* nullptr if the key is absent or its value is null. */
const nz_node *nz_find_key(const nz_node *map, const char *key);
nz_status nz_require_key(const nz_node *map, const char *key, const nz_node **value,
                         nz_error *error);

/* Where a list is expected, a single value is treated as a list of one, and nullptr as empty. */
int64_t nz_get_item_count(const nz_node *node);
const nz_node *nz_get_item(const nz_node *node, int64_t index);

/* Refuses a node whose item count is outside the limits. Accepts nullptr. */
nz_status nz_check_item_count(const nz_node *node, int64_t min_count, int64_t max_count,
                              nz_error *error);

/* Each of these leaves `*value` unchanged if `node` is nullptr. */
nz_status nz_read_text(const nz_node *node, const char **value, nz_error *error);
nz_status nz_read_real(const nz_node *node, double *value, nz_error *error);
nz_status nz_read_integer(const nz_node *node, int64_t low, int64_t high, int64_t *value,
                          nz_error *error);
nz_status nz_read_axis(const nz_node *node, int *value, nz_error *error);
nz_status nz_read_flag(const nz_node *node, bool *value, nz_error *error);

/* Gives the index of the node's text among `names`, ignoring case. */
nz_status nz_read_choice(const nz_node *node, const char *const *names, int count, int *value,
                         nz_error *error);

#endif
