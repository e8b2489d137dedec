/* Reading the fields of a config.json that describe how weights are stored. */
#include "base/memory.h"
#include "tensor/checkpoint/directory.h"

#include <jansson.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

constexpr int64_t MAX_CONFIG_SIZE = 64 << 20;

/* Python's json module writes NaN, Infinity and -Infinity, which JSON lacks. No field that is read
 * here holds them, so each becomes 0. */
static void replace_nonfinite_literals(char *text) {
    bool is_in_string = false;
    for (char *cursor = text; *cursor; cursor++) {
        if (is_in_string && *cursor == '\\' && cursor[1])
            cursor++;
        else if (*cursor == '"')
            is_in_string = !is_in_string;
        else if (!is_in_string &&
                 (strncmp(cursor, "NaN", 3) == 0 || strncmp(cursor, "Infinity", 8) == 0)) {
            memset(cursor, ' ', *cursor == 'N' ? 3 : 8);
            *cursor = '0';
        }
    }
}

/* 0 unless `value` is a number in [1, 2^31). */
static int64_t get_size(const json_t *value) {
    double number = json_number_value(value);
    return number >= 1 && number < 0x1p31 ? (int64_t)number : 0;
}

/* A multimodal model nests the fields of its language model under `text_config`. */
static json_t *get_field(const json_t *root, const char *key) {
    json_t *nested = json_object_get(json_object_get(root, "text_config"), key);
    return nested && !json_is_null(nested) ? nested : json_object_get(root, key);
}

static void copy_string(const json_t *value, char *buffer, size_t size) {
    snprintf(buffer, size, "%s", json_is_string(value) ? json_string_value(value) : "");
}

static void read_quantization_config(const json_t *quantization, nz_model_config *config) {
    config->is_quantized = json_is_object(quantization);
    copy_string(json_object_get(quantization, "quant_method"), config->quant_method,
                sizeof config->quant_method);
    /* compressed-tensors describes weights in named groups. */
    json_t *groups = json_object_get(quantization, "config_groups");
    json_t *weights = json_object_get(json_object_iter_value(json_object_iter(groups)), "weights");
    config->weight_bits = get_size(weights ? json_object_get(weights, "num_bits")
                                           : json_object_get(quantization, "bits"));
    json_t *block_size = weights ? json_object_get(weights, "block_structure")
                                 : json_object_get(quantization, "weight_block_size");
    for (size_t axis = 0; axis < 2; axis++)
        config->weight_block_size[axis] = get_size(json_array_get(block_size, axis));
}

nz_status nz_parse_model_config(const char *json_text, nz_model_config *config, nz_error *error) {
    NZ_SCOPED(nz_malloc_cleanup) char *text = strdup(json_text);
    if (!text)
        return nz_out_of_memory(error);
    replace_nonfinite_literals(text);
    json_error_t json_error;
    json_auto_t *root = json_loads(text, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &json_error);
    if (!root)
        return nz_bad_input(error, "line %d: not valid JSON: %s", json_error.line, json_error.text);
    *config = (nz_model_config){.hidden_size = get_size(get_field(root, "hidden_size"))};
    copy_string(get_field(root, "model_type"), config->model_type, sizeof config->model_type);
    read_quantization_config(get_field(root, "quantization_config"), config);
    return NZ_OK;
}

nz_status nz_read_model_config(nz_tensor_file *file, nz_error *error) {
    const nz_path path = nz_get_sibling_path(file->path, "config.json");
    if (access(path.chars, F_OK) != 0)
        return NZ_OK;
    NZ_SCOPED(nz_malloc_cleanup) char *text = nullptr;
    NZ_TRY(nz_read_text_file(path.chars, MAX_CONFIG_SIZE, &text, error));
    return nz_add_error_context(nz_parse_model_config(text, &file->config, error), error, "%s",
                                path.chars);
}
