/* Quantized tensors, which are passed as a tuple of the fields of numzoo.Quantized. */
#include "arrays.h"

#define OWNED_QUANTIZED [[gnu::cleanup(nz_quantized_free)]] nz_quantized

/* Moves the tensors out of `quantized`. */
static PyObject *export_quantized(call_context *call, nz_quantized *quantized) {
    OWNED codes = export_tensor(call, &quantized->codes);
    OWNED scales = export_tensor(call, &quantized->scales);
    OWNED zero_points = export_tensor(call, &quantized->zero_points);
    if (PyErr_Occurred())
        return nullptr;
    PyObject *placement =
        PyBytes_FromStringAndSize((const char *)&quantized->placement, sizeof quantized->placement);
    PyObject *shape = PyBytes_FromStringAndSize(
        (const char *)quantized->shape, quantized->rank * (Py_ssize_t)sizeof *quantized->shape);
    return Py_BuildValue("sOOOddNiN", quantized->spec, codes, scales, zero_points,
                         quantized->tensor_scale, quantized->bits_per_value, placement,
                         (int)quantized->type, shape);
}

/* A view that lasts for the call. */
static void import_quantized(call_context *call, PyObject *fields, nz_quantized *view) {
    PyObject *codes, *scales, *zero_points, *placement, *shape;
    int type;
    *view = (nz_quantized){};
    if (!fields ||
        !PyArg_ParseTuple(fields, "sOOOddOiS", &view->spec, &codes, &scales, &zero_points,
                          &view->tensor_scale, &view->bits_per_value, &placement, &type, &shape))
        return;
    const size_t shape_size = (size_t)PyBytes_Size(shape);
    view->rank = (int)((shape_size < sizeof view->shape ? shape_size : sizeof view->shape) /
                       sizeof *view->shape);
    memcpy(view->shape, PyBytes_AsString(shape), (size_t)view->rank * sizeof *view->shape);
    view->placement = get_placement(placement);
    view->type = (nz_dtype)type;
    view->codes = import_array(call, codes, "codes");
    if (scales != Py_None)
        view->scales = import_array(call, scales, "scales");
    if (zero_points != Py_None)
        view->zero_points = import_array(call, zero_points, "zero_points");
}

static PyObject *quantize_values(call_context *call) {
    const nz_format *format = get_format(call, get_positional(call, 0));
    const nz_tensor x = import_array(call, get_positional(call, 1), "x");
    const nz_placement placement = get_placement(get_positional(call, 2));
    OWNED_QUANTIZED quantized = {};
    CALL_LIBRARY(nz_quantize, format, &x, &placement, &quantized);
    return export_quantized(call, &quantized);
}

static PyObject *quantize_like(call_context *call) {
    const nz_tensor x = import_array(call, get_positional(call, 0), "x");
    nz_quantized calibrated;
    import_quantized(call, get_positional(call, 1), &calibrated);
    OWNED_QUANTIZED quantized = {};
    CALL_LIBRARY(nz_quantize_like, &calibrated, &x, &quantized);
    return export_quantized(call, &quantized);
}

static PyObject *dequantize_codes(call_context *call) {
    nz_quantized quantized;
    import_quantized(call, get_positional(call, 1), &quantized);
    quantized.format = get_format(call, get_positional(call, 0));
    OWNED_TENSOR values = {};
    CALL_LIBRARY(nz_dequantize, &quantized, &values);
    return export_tensor(call, &values);
}

static PyObject *get_words(call_context *call) {
    nz_quantized quantized;
    import_quantized(call, get_positional(call, 0), &quantized);
    const nz_part part = get_int(call, "part");
    OWNED_TENSOR words = {};
    int width;
    if (!CALL_LIBRARY(nz_quantized_words, &quantized, part, &words, &width))
        return nullptr;
    /* The codes' words are borrowed from the caller's own array. */
    PyObject *array = part == NZ_CODES ? Py_NewRef(Py_None) : export_tensor(call, &words);
    return Py_BuildValue("Ni", array, width);
}

static PyObject *save_codes(call_context *call) {
    nz_quantized quantized;
    import_quantized(call, get_positional(call, 0), &quantized);
    const char *path = get_text(call, "path");
    CALL_LIBRARY(nz_quantized_save, path, &quantized);
    return Py_NewRef(Py_None);
}

static PyObject *load_codes(call_context *call) {
    const char *path = get_text(call, "path");
    OWNED_QUANTIZED quantized = {};
    CALL_LIBRARY(nz_quantized_load, path, &quantized);
    return export_quantized(call, &quantized);
}

binding_function code_functions[] = {BINDING_FUNCTION(quantize_values),
                                     BINDING_FUNCTION(quantize_like),
                                     BINDING_FUNCTION(dequantize_codes),
                                     BINDING_FUNCTION(get_words),
                                     BINDING_FUNCTION(save_codes),
                                     BINDING_FUNCTION(load_codes),
                                     {}};
