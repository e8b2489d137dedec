/* Builds a tree from libyaml's events. Its own loader takes quadratic time in the depth and in the
 * anchors, and has no limits. Jansson's objects serve as hash tables. */
#include "sweep/document.h"

#include "base/memory.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <yaml.h>

constexpr int MAX_DEPTH = 32;
constexpr int MAX_NODE_COUNT = 1000000;
constexpr int MAX_KEY_COUNT = 10000;
constexpr int MAX_ANCHOR_COUNT = 10000;

typedef struct {
    const char *file, *text;
    nz_arena *arena;
    yaml_parser_t *parser;
    json_t *anchor_indices; /* by name, into `anchors` */
    nz_node *anchors;
    int64_t anchor_count, node_count;
} tree_builder;

/* Returns a hint for common syntax errors. libyaml may report one on the line after its cause. */
static const char *suggest_syntax_fix(const yaml_parser_t *parser, const char *text) {
    const char *previous_line = text, *line = text;
    for (size_t i = 0; i < parser->problem_mark.line && strchr(line, '\n'); i++) {
        previous_line = line;
        line = strchr(line, '\n') + 1;
    }
    size_t two_line_length = (size_t)(strchrnul(line, '\n') - previous_line);
    if (parser->context && strstr(parser->context, "alias"))
        return "; put quotes round a glob that starts with *";
    if (line[strspn(line, " ")] == '\t')
        return "; indent with spaces, not tabs";
    if (strncmp(line, "```", 3) == 0)
        return "; remove the Markdown fence";
    if (memmem(previous_line, two_line_length, "\xc2\xa0", 2))
        return "; replace the no-break space on this line or the one before with a plain one";
    if (memmem(text, (size_t)(previous_line - text) + two_line_length, "// ", 3))
        return "; a comment starts with #, not //";
    return "";
}

static nz_status read_event(const tree_builder *tree, yaml_event_t *event, nz_error *error) {
    const char *file = tree->file, *text = tree->text;
    yaml_parser_t *parser = tree->parser;
    if (yaml_parser_parse(parser, event))
        return NZ_OK;
    if (parser->error == YAML_MEMORY_ERROR)
        return nz_out_of_memory(error);
    if (parser->error == YAML_READER_ERROR) {
        int line = 1;
        for (size_t i = 0; i < parser->problem_offset && text[i]; i++)
            line += text[i] == '\n';
        return nz_bad_input(error, "%s:%d: %s; save the file as UTF-8 text", file, line,
                            parser->problem);
    }
    const char *context = parser->context ? parser->context : "";
    return nz_bad_input(error, "%s:%zu: not valid YAML: %s%s%s%s", file,
                        parser->problem_mark.line + 1, parser->problem, *context ? " " : "",
                        context, suggest_syntax_fix(parser, text));
}

/* In flow style, YAML splits unquoted text at commas. Detects the second segment of such a
 * split. */
static nz_status check_not_split(const nz_node *node, nz_error *error) {
    const char *text = node->text;
    if (node->is_unquoted && (text[strcspn(text, ":=")] == '=' || strstr(text, "->")))
        return nz_reject_node(node, error,
                              "YAML split a value at the comma before '%.80s'; put quotes round "
                              "the complete spec or equation",
                              text);
    return NZ_OK;
}

static nz_status count_node(tree_builder *tree, const nz_node *node, int depth, nz_error *error) {
    if (depth + (node->kind >= NZ_LIST_NODE) > MAX_DEPTH)
        return nz_reject_node(node, error, "more than %d levels of nesting", MAX_DEPTH);
    if (++tree->node_count > MAX_NODE_COUNT)
        return nz_reject_node(node, error, "with aliases expanded, more than %d values",
                              MAX_NODE_COUNT);
    return NZ_OK;
}

static nz_status copy_node(tree_builder *tree, nz_node source, const char *key, int depth,
                           nz_node *copy, nz_error *error) {
    *copy = source;
    copy->key = key;
    NZ_TRY(count_node(tree, copy, depth, error));
    NZ_TRY(NZ_ALLOCATE(tree->arena, copy->items, source.count, error));
    for (int64_t i = 0; i < source.count; i++)
        NZ_TRY(copy_node(tree, source.items[i],
                         source.kind == NZ_MAP_NODE ? source.items[i].key : key, depth + 1,
                         &copy->items[i], error));
    return NZ_OK;
}

static nz_status expand_alias(tree_builder *tree, const char *name, int depth, nz_node *node,
                              nz_error *error) {
    const json_t *index = json_object_get(tree->anchor_indices, name);
    if (!index)
        return nz_reject_node(node, error,
                              "alias *%.80s: expected a complete anchor &%.80s before it; put "
                              "quotes round a glob that starts with *",
                              name, name);
    return copy_node(tree, tree->anchors[json_integer_value(index)], node->key, depth, node, error);
}

static nz_status add_anchor(tree_builder *tree, const char *name, const nz_node *node,
                            nz_error *error) {
    if (tree->anchor_count == MAX_ANCHOR_COUNT)
        return nz_reject_node(node, error, "more than %d anchors", MAX_ANCHOR_COUNT);
    if (json_object_set_new(tree->anchor_indices, name, json_integer(tree->anchor_count)))
        return nz_out_of_memory(error);
    return NZ_APPEND(tree->arena, tree->anchors, tree->anchor_count, node, error);
}

/* Leaves `node->file` nullptr at the end of a list, a map or the stream. */
static nz_status read_node(tree_builder *tree, const char *key, int depth, nz_node *node,
                           nz_error *error);

static nz_status read_list(tree_builder *tree, bool is_flow, int depth, nz_node *list,
                           nz_error *error) {
    for (nz_node item;;) {
        NZ_TRY(read_node(tree, list->key, depth + 1, &item, error));
        if (!item.file)
            return NZ_OK;
        if (is_flow && list->count > 0)
            NZ_TRY(check_not_split(&item, error));
        NZ_TRY(NZ_APPEND(tree->arena, list->items, list->count, &item, error));
    }
}

static nz_status add_entry(tree_builder *tree, nz_node *map, json_t *keys, const nz_node *value,
                           nz_error *error) {
    if (map->count == MAX_KEY_COUNT)
        return nz_reject_node(map, error, "has more than %d keys", MAX_KEY_COUNT);
    if (json_object_set_new_nocheck(keys, value->key, json_null()))
        return nz_out_of_memory(error);
    return NZ_APPEND(tree->arena, map->items, map->count, value, error);
}

/* A map's own keys take precedence over merged keys, and an earlier merged map over a later one. */
static nz_status apply_merge_key(tree_builder *tree, nz_node *map, json_t *keys,
                                 const nz_node *merged, nz_error *error) {
    for (int64_t i = 0; i < nz_get_item_count(merged); i++) {
        const nz_node *other = nz_get_item(merged, i);
        if (other->kind != NZ_MAP_NODE)
            return nz_reject_value(other, "a map or a list of maps", error);
        for (int64_t j = 0; j < other->count; j++)
            if (!json_object_get(keys, other->items[j].key))
                NZ_TRY(add_entry(tree, map, keys, &other->items[j], error));
    }
    return NZ_OK;
}

static nz_status read_map(tree_builder *tree, bool is_flow, int depth, nz_node *map,
                          nz_error *error) {
    json_auto_t *keys = json_object();
    for (nz_node key, value, merged = {};;) {
        NZ_TRY(read_node(tree, map->key, depth + 1, &key, error));
        if (!key.file)
            return merged.file ? apply_merge_key(tree, map, keys, &merged, error) : NZ_OK;
        if (key.kind != NZ_SCALAR_NODE)
            return nz_reject_value(&key, "a name as the key", error);
        if (is_flow)
            NZ_TRY(check_not_split(&key, error));
        bool is_merge_key = key.is_unquoted && strcmp(key.text, "<<") == 0;
        if (is_merge_key ? merged.file != nullptr : json_object_get(keys, key.text) != nullptr)
            return nz_reject_node(&key, error, "key '%.80s' is repeated", key.text);
        NZ_TRY(read_node(tree, key.text, depth + 1, is_merge_key ? &merged : &value, error));
        value.line = key.line;
        if (!is_merge_key)
            NZ_TRY(add_entry(tree, map, keys, &value, error));
    }
}

static nz_status read_scalar(tree_builder *tree, const yaml_event_t *event, nz_node *node,
                             nz_error *error) {
    static const char *const null_literals[] = {"", "~", "null", "Null", "NULL"};
    const char *text = (const char *)event->data.scalar.value;
    if (strlen(text) != event->data.scalar.length)
        return nz_reject_node(node, error, "expected text without a NUL after '%.80s'", text);
    node->is_unquoted = event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    for (int i = 0; node->is_unquoted && i < NZ_COUNT(null_literals); i++)
        if (strcmp(text, null_literals[i]) == 0)
            return NZ_OK;
    node->kind = NZ_SCALAR_NODE;
    return nz_arena_print(tree->arena, &node->text, error, "%s", text);
}

static nz_status read_node(tree_builder *tree, const char *key, int depth, nz_node *node,
                           nz_error *error) {
    NZ_SCOPED(yaml_event_delete) yaml_event_t event = {};
    do {
        yaml_event_delete(&event);
        NZ_TRY(read_event(tree, &event, error));
    } while (event.type == YAML_STREAM_START_EVENT || event.type == YAML_DOCUMENT_START_EVENT ||
             event.type == YAML_DOCUMENT_END_EVENT);
    *node = (nz_node){
        .line = (int)event.start_mark.line + 1, .file = tree->file, .key = key, .text = ""};
    const yaml_char_t *anchor;
    switch (event.type) {
    case YAML_ALIAS_EVENT:
        return expand_alias(tree, (const char *)event.data.alias.anchor, depth, node, error);
    case YAML_SCALAR_EVENT:
        anchor = event.data.scalar.anchor;
        NZ_TRY(count_node(tree, node, depth, error));
        NZ_TRY(read_scalar(tree, &event, node, error));
        break;
    case YAML_SEQUENCE_START_EVENT:
        anchor = event.data.sequence_start.anchor;
        node->kind = NZ_LIST_NODE;
        NZ_TRY(count_node(tree, node, depth, error));
        NZ_TRY(read_list(tree, event.data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE, depth,
                         node, error));
        break;
    case YAML_MAPPING_START_EVENT:
        anchor = event.data.mapping_start.anchor;
        node->kind = NZ_MAP_NODE;
        NZ_TRY(count_node(tree, node, depth, error));
        NZ_TRY(read_map(tree, event.data.mapping_start.style == YAML_FLOW_MAPPING_STYLE, depth,
                        node, error));
        break;
    default:
        node->file = nullptr;
        return NZ_OK;
    }
    return anchor ? add_anchor(tree, (const char *)anchor, node, error) : NZ_OK;
}

/* JSON escapes a character beyond U+FFFF as a surrogate pair, the only JSON syntax that YAML
 * rejects. Returns a copy from malloc with each pair replaced by YAML's own escape. */
static char *join_surrogate_pairs(const char *text) {
    json_auto_t *json = strcasestr(text, "\\ud") ? json_loads(text, 0, nullptr) : nullptr;
    char *copy = strdup(text), *to = copy;
    if (!json || !copy)
        return copy;
    while (*text) {
        if (strncasecmp(text, "\\ud", 3) == 0 && text[3] >= '8') {
            char low[5] = {};
            unsigned long high = strtoul(text + 2, nullptr, 16) & 0x3ff;
            unsigned long rest = strtoul(memcpy(low, text + 8, 4), nullptr, 16) & 0x3ff;
            to += sprintf(to, "\\U%08lx", 0x10000 + (high << 10) + rest);
            text += strlen("\\ud800\\udc00");
            continue;
        }
        if (*text == '\\')
            *to++ = *text++;
        *to++ = *text++;
    }
    *to = '\0';
    return copy;
}

nz_status nz_parse_document(const char *file, const char *text, nz_arena *arena, nz_node *root,
                            nz_error *error) {
    NZ_SCOPED(nz_malloc_cleanup) char *yaml = join_surrogate_pairs(text);
    NZ_SCOPED(yaml_parser_delete) yaml_parser_t parser = {};
    if (!yaml || !yaml_parser_initialize(&parser))
        return nz_out_of_memory(error);
    yaml_parser_set_input_string(&parser, (const unsigned char *)yaml, strlen(yaml));
    json_auto_t *anchor_indices = json_object();
    tree_builder tree = {file, yaml, arena, &parser, .anchor_indices = anchor_indices};
    NZ_TRY(read_node(&tree, "", 0, root, error));
    root->file = file; /* also if the stream is empty */
    for (nz_node next = *root; next.file;) {
        NZ_TRY(read_node(&tree, "", 0, &next, error));
        if (next.kind != NZ_NULL_NODE)
            return nz_reject_node(&next, error, "a second document; expected one experiment");
    }
    return NZ_OK;
}
