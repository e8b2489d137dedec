/* Creating and describing formats. A handle is a capsule that owns an nz_format. */
#include "arrays.h"

static void free_format(PyObject *handle) {
    nz_format_free(PyCapsule_GetPointer(handle, "nz_format"));
}

/* Returns a handle that takes over `format`, with the canonical spec. */
static PyObject *wrap_format(nz_format *format) {
    PyObject *handle = PyErr_Occurred() ? nullptr : PyCapsule_New(format, "nz_format", free_format);
    if (handle)
        return Py_BuildValue("NN", handle, decode_text(nz_format_spec(format)));
    nz_format_free(format);
    return nullptr;
}

PyObject *format_cache;

/* Returns null, with no exception set, unless `format` is a numzoo.Format. */
static PyObject *find_handle(PyObject *format) {
    static PyObject *name;
    if (!name)
        name = PyUnicode_InternFromString("_handle");
    PyObject *handle = format && name ? PyObject_GetAttr(format, name) : nullptr;
    if (!handle)
        PyErr_Clear();
    return handle;
}

const nz_format *get_format(call_context *call, PyObject *spec) {
    if (!spec || PyErr_Occurred())
        return nullptr;
    PyObject *handle =
        find_handle(PyUnicode_CheckExact(spec) ? PyDict_GetItem(format_cache, spec) : spec);
    if (!handle) {
        OWNED module = PyImport_ImportModule("numzoo.formats");
        OWNED format = module ? PyObject_CallMethod(module, "as_format", "(O)", spec) : nullptr;
        handle = format ? PyObject_GetAttrString(format, "_handle") : nullptr;
    }
    return keep_alive(call, handle) ? PyCapsule_GetPointer(handle, "nz_format") : nullptr;
}

static PyObject *parse_format(call_context *call) {
    const char *spec = get_text(call, "spec");
    nz_format *format = nullptr;
    CALL_LIBRARY(nz_format_parse, spec, &format);
    return wrap_format(format);
}

static PyObject *create_affine_format(call_context *call) {
    const nz_tensor steps = import_array(call, get_positional(call, 0), "step");
    const nz_tensor zero_points = import_array(call, get_positional(call, 1), "zero_point");
    const nz_affine affine = {.step = steps.data,
                              .steps = steps.shape[0],
                              .zero_point = zero_points.data,
                              .zero_points = zero_points.shape[0],
                              .axis = get_int(call, "axis"),
                              .quant_min = get_int(call, "quant_min"),
                              .quant_max = get_int(call, "quant_max"),
                              .zero_point_type = get_optional_text(call, "zero_point_type"),
                              .edge_clipped = get_flag(call, "edge_clipped")};
    nz_format *format = nullptr;
    CALL_LIBRARY(nz_format_affine, &affine, &format);
    return wrap_format(format);
}

static PyObject *get_format_properties(call_context *call) {
    const nz_format *format = get_format(call, get_positional(call, 0));
    if (!format)
        return nullptr;
    auto properties = nz_get_format_properties(format);
    return Py_BuildValue("{sNsisNsNsi}", "label", decode_text(nz_format_label(format)), "width",
                         properties.width, "is_stochastic", PyBool_FromLong(properties.stochastic),
                         "is_learnable", PyBool_FromLong(properties.learnable), "block_bytes",
                         properties.block_bytes);
}

static PyObject *list_format_values(call_context *call) {
    const nz_format *format = get_format(call, get_positional(call, 0));
    OWNED_TENSOR values = {};
    CALL_LIBRARY(nz_format_values, format, &values);
    return export_tensor(call, &values);
}

static PyObject *compute_gaussian_mse(call_context *call) {
    const nz_format *format = get_format(call, get_positional(call, 0));
    double scale = get_double(call, "scale"), mse;
    return CALL_LIBRARY(nz_gaussian_mse, format, &scale, &mse) ? Py_BuildValue("dd", mse, scale)
                                                               : nullptr;
}

static PyObject *describe_format(call_context *call) {
    const nz_format *format = get_format(call, get_positional(call, 0));
    text_stream stream;
    FILE *out = open_text_stream(&stream);
    CALL_LIBRARY(nz_print_format, out, format);
    return close_text_stream(&stream);
}

static PyObject *explain_values(call_context *call) {
    const nz_format *format = get_format(call, get_positional(call, 0));
    const nz_tensor values = import_array(call, get_positional(call, 1), "values");
    text_stream stream;
    FILE *out = open_text_stream(&stream);
    CALL_LIBRARY(nz_print_explanation, out, format, values.data, values.shape[0]);
    return close_text_stream(&stream);
}

static PyObject *describe_zoo(call_context *) {
    text_stream stream;
    FILE *out = open_text_stream(&stream);
    CALL_LIBRARY(nz_print_zoo, out);
    return close_text_stream(&stream);
}

static PyObject *verify_formats(call_context *call) {
    const char *spec = get_optional_text(call, "spec");
    const nz_verify_options options = {.exhaustive = get_flag(call, "exhaustive"),
                                       .max_width = get_int(call, "max_width"),
                                       .seed = get_uint64(call, "seed")};
    text_stream stream;
    FILE *out = open_text_stream(&stream);
    CALL_LIBRARY(nz_verify, spec, &options, out);
    return close_text_stream(&stream);
}

void read_format_list(call_context *call, nz_format_list *list) {
    if (!get_keyword(call, "patterns"))
        CALL_LIBRARY(nz_format_list_add_default_zoo, list);
    for (Py_ssize_t index = 0; index < get_length(call, "patterns"); index++) {
        const char *pattern = encode_text(call, get_item(call, "patterns", index), "pattern");
        CALL_LIBRARY(nz_format_list_add, list, pattern, nullptr);
    }
}

static PyObject *expand_patterns(call_context *call) {
    [[gnu::cleanup(nz_format_list_free)]] nz_format_list list = {};
    read_format_list(call, &list);
    PyObject *labels = PyList_New(list.count);
    for (int64_t index = 0; labels && index < list.count; index++)
        PyList_SetItem(labels, index, decode_text(nz_format_label(list.formats[index])));
    return labels;
}

binding_function format_functions[] = {BINDING_FUNCTION(parse_format),
                                       BINDING_FUNCTION(create_affine_format),
                                       BINDING_FUNCTION(get_format_properties),
                                       BINDING_FUNCTION(list_format_values),
                                       BINDING_FUNCTION(compute_gaussian_mse),
                                       BINDING_FUNCTION(describe_format),
                                       BINDING_FUNCTION(explain_values),
                                       BINDING_FUNCTION(describe_zoo),
                                       BINDING_FUNCTION(verify_formats),
                                       BINDING_FUNCTION(expand_patterns),
                                       {}};
