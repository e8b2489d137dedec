/* Reading typed values from a document's nodes. */
#include "numzoo/tensor.h"
#include "sweep/document.h"
#include "sweep/messages.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

nz_status nz_add_node_context(const nz_node *node, nz_status status, nz_error *error) {
    if (status == NZ_OK || !error)
        return status;
    /* A message such as "accumulator 'x': ..." has the key already. */
    size_t length = strlen(node->key);
    bool has_key_prefix = strncmp(error->message, node->key, length) == 0 &&
                          strncmp(error->message + length, " '", 2) == 0;
    const char *key = has_key_prefix ? "" : node->key;
    return nz_add_error_context(status, error, "%s:%d%s%.80s", node->file, node->line,
                                *key ? ": " : "", key);
}

nz_status nz_reject_value(const nz_node *node, const char *expected, nz_error *error) {
    static const char *const kinds[] = {
        [NZ_NULL_NODE] = "an empty value", [NZ_LIST_NODE] = "a list", [NZ_MAP_NODE] = "a map"};
    if (node->kind == NZ_SCALAR_NODE)
        return nz_reject_node(node, error, "expected %s, not '%.80s'", expected, node->text);
    return nz_reject_node(node, error, "expected %s, not %s", expected, kinds[node->kind]);
}

nz_status nz_check_keys(const nz_node *map, const char *const *keys, const char *const *more,
                        nz_error *error) {
    const char *allowed[32];
    int count = 0;
    for (; *keys && count < NZ_COUNT(allowed); keys++)
        allowed[count++] = *keys;
    for (; more && *more && count < NZ_COUNT(allowed); more++)
        allowed[count++] = *more;
    if (map->kind != NZ_MAP_NODE)
        return nz_reject_value(map, "a map of keys and values", error);
    for (int64_t i = 0; i < map->count; i++) {
        int known = 0;
        while (known < count && strcmp(map->items[i].key, allowed[known]) != 0)
            known++;
        nz_node location = *map;
        location.line = map->items[i].line;
        if (known == count)
            return nz_add_node_context(
                &location, nz_reject_unknown_name(error, "key", map->items[i].key, allowed, count),
                error);
    }
    return NZ_OK;
}

const nz_node *nz_find_key(const nz_node *map, const char *key) {
    for (int64_t i = 0; map->kind == NZ_MAP_NODE && i < map->count; i++)
        if (map->items[i].kind != NZ_NULL_NODE && strcmp(map->items[i].key, key) == 0)
            return &map->items[i];
    return nullptr;
}

nz_status nz_require_key(const nz_node *map, const char *key, const nz_node **value,
                         nz_error *error) {
    *value = nz_find_key(map, key);
    if (!*value)
        return nz_reject_node(map, error, "needs the key '%s'", key);
    return NZ_OK;
}

int64_t nz_get_item_count(const nz_node *node) {
    return !node ? 0 : node->kind == NZ_LIST_NODE ? node->count : 1;
}

const nz_node *nz_get_item(const nz_node *node, int64_t index) {
    return node->kind == NZ_LIST_NODE ? &node->items[index] : node;
}

nz_status nz_check_item_count(const nz_node *node, int64_t min_count, int64_t max_count,
                              nz_error *error) {
    const int64_t count = nz_get_item_count(node);
    if (node && (count < min_count || count > max_count))
        return nz_reject_node(node, error,
                              "expected %" PRId64 " to %" PRId64 " items, not %" PRId64, min_count,
                              max_count, count);
    return NZ_OK;
}

nz_status nz_read_text(const nz_node *node, const char **value, nz_error *error) {
    if (node && node->kind != NZ_SCALAR_NODE)
        return nz_reject_value(node, "text", error);
    if (node)
        *value = node->text;
    return NZ_OK;
}

nz_status nz_read_real(const nz_node *node, double *value, nz_error *error) {
    if (node && !(nz_parse_double(node->text, value) && isfinite(*value)))
        return nz_reject_value(node, "a finite number", error);
    return NZ_OK;
}

/* Also accepts 512.0 and 1e3, which generated files may contain. */
static bool parse_integer(const char *text, int64_t *value) {
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    if (end != text && !*end)
        return errno == 0;
    double real;
    if (!nz_parse_double(text, &real) || real != trunc(real) || fabs(real) >= 0x1p53)
        return false;
    *value = (int64_t)real;
    return true;
}

nz_status nz_read_integer(const nz_node *node, int64_t low, int64_t high, int64_t *value,
                          nz_error *error) {
    if (!node || (parse_integer(node->text, value) && *value >= low && *value <= high))
        return NZ_OK;
    char expected[80];
    snprintf(expected, sizeof expected, "an integer from %" PRId64 " to %" PRId64, low, high);
    return nz_reject_value(node, expected, error);
}

nz_status nz_read_axis(const nz_node *node, int *value, nz_error *error) {
    int64_t axis = *value;
    NZ_TRY(nz_read_integer(node, -NZ_MAX_RANK, NZ_MAX_RANK - 1, &axis, error));
    *value = (int)axis;
    return NZ_OK;
}

nz_status nz_read_flag(const nz_node *node, bool *value, nz_error *error) {
    static const char *const spellings[] = {"false", "true", "no", "yes", "off", "on"};
    int index = *value;
    if (nz_read_choice(node, spellings, NZ_COUNT(spellings), &index, nullptr) != NZ_OK)
        return nz_reject_value(node, "true or false", error);
    *value = index % 2;
    return NZ_OK;
}

nz_status nz_read_choice(const nz_node *node, const char *const *names, int count, int *value,
                         nz_error *error) {
    if (!node)
        return NZ_OK;
    if (node->kind != NZ_SCALAR_NODE)
        return nz_reject_value(node, "a name", error);
    return nz_add_node_context(node, nz_parse_name("value", node->text, names, count, value, error),
                               error);
}
