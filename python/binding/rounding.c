/* Rounding, its error statistics and its gradients. A placement is passed as the struct's bytes. */
#include "arrays.h"

static PyObject *create_placement(call_context *call) {
    nz_placement placement;
    memset(&placement, 0, sizeof placement); /* the padding too, since Python gets every byte */
    placement.axis = placement.tile_axis = get_int(call, "axis");
    placement.reduced = (uint32_t)get_uint64(call, "reduced");
    placement.groups = get_int64(call, "groups");
    placement.seed = get_uint64(call, "seed");
    PyObject *stream = get_keyword(call, "stream");
    const char *name = stream && PyUnicode_Check(stream) ? get_text(call, "stream") : nullptr;
    placement.stream = name ? nz_stream_of(name) : get_uint64(call, "stream");
    return PyBytes_FromStringAndSize((const char *)&placement, sizeof placement);
}

nz_placement get_placement(PyObject *bytes) {
    nz_placement placement = {};
    if (PyErr_Occurred())
        return placement;
    if (PyBytes_Size(bytes) == sizeof placement)
        memcpy(&placement, PyBytes_AsString(bytes), sizeof placement);
    else if (!PyErr_Occurred())
        PyErr_Format(PyExc_TypeError, "placement=%R: expected %zu bytes", bytes, sizeof placement);
    return placement;
}

typedef struct {
    uintptr_t begin, end;
} address_range;

static address_range get_address_range(const nz_tensor *tensor) {
    const int64_t item_size = (int64_t)nz_dtype_size(tensor->type);
    address_range range = {(uintptr_t)tensor->data, (uintptr_t)tensor->data + item_size};
    for (int axis = 0; axis < tensor->rank; axis++) {
        const int64_t offset = (tensor->shape[axis] - 1) * tensor->strides[axis] * item_size;
        *(offset < 0 ? &range.begin : &range.end) += offset;
    }
    return range;
}

/* nz_round lets its output be its input, but not share memory with it in any other way. */
static bool is_overlap_unsafe(const nz_tensor *x, const nz_tensor *out) {
    if (x->data == out->data && x->type == out->type &&
        memcmp(x->strides, out->strides, x->rank * sizeof *x->strides) == 0)
        return false;
    const address_range input = get_address_range(x), output = get_address_range(out);
    return input.begin < output.end && output.begin < input.end;
}

/* Rounding to `none` is an exact copy, in host or device memory. */
static nz_status copy_tensor(const nz_tensor *x, nz_tensor *copy, nz_error *error) {
    nz_format *identity = nullptr;
    nz_status status = nz_format_parse("none", &identity, error);
    if (status == NZ_OK)
        status = nz_round(identity, x, nullptr, copy, error);
    nz_format_free(identity);
    return status;
}

/* An array in the shape of `x` from the allocator of its own library. */
static PyObject *allocate_result(call_context *call, const nz_tensor *x, const char *dtype) {
    PyObject *module = PyErr_Occurred() ? nullptr : get_arrays_module();
    OWNED shape = module ? PyTuple_New(x->rank) : nullptr;
    for (int axis = 0; shape && axis < x->rank; axis++)
        PyTuple_SetItem(shape, axis, PyLong_FromLongLong(x->shape[axis]));
    if (PyErr_Occurred())
        return nullptr;
    PyObject *like = call->first_tensor ? call->first_tensor : Py_None;
    return keep_alive(call,
                      PyObject_CallMethod(module, "allocate_like", "OOs", like, shape, dtype));
}

static PyObject *round_values(call_context *call) {
    const nz_format *format = get_format(call, get_positional(call, 0));
    const nz_tensor x = import_array(call, get_positional(call, 1), "x");
    const nz_placement placement = get_placement(get_positional(call, 2));
    PyObject *out = get_keyword(call, "out");
    const char *half_dtype = get_optional_text(call, "half_dtype");
    if (half_dtype && !nz_format_is_none(format))
        out = allocate_result(call, &x, half_dtype);
    else if (!out && x.on_device)
        out = allocate_result(call, &x, dtypes[nz_round_type(format, x.type)].name);
    if (!out) {
        OWNED_TENSOR result = {};
        CALL_LIBRARY(nz_round, format, &x, &placement, &result);
        return export_tensor(call, &result);
    }
    nz_tensor result = import_output(call, out, "out");
    OWNED_TENSOR copy = {};
    if (is_overlap_unsafe(&x, &result))
        CALL_LIBRARY(copy_tensor, &x, &copy);
    CALL_LIBRARY(nz_round, format, copy.data ? &copy : &x, &placement, &result);
    return Py_NewRef(out);
}

/* The required fields of numzoo.Stats, in order. */
static PyObject *build_stats(const nz_stats *stats) {
    return Py_BuildValue("Lddddddddddd", (long long)stats->count, stats->mse, stats->sqnr_db,
                         stats->max_abs_error, stats->mean_error, stats->cosine, stats->clipped,
                         stats->flushed, stats->nonfinite, stats->clipping_error,
                         stats->underflow_error, stats->rounding_error);
}

static PyObject *compute_error_stats(call_context *call) {
    const nz_format *format = get_format(call, get_positional(call, 0));
    const nz_tensor x = import_array(call, get_positional(call, 1), "x");
    const nz_placement placement = get_placement(get_positional(call, 2));
    nz_stats stats;
    double bits_per_value;
    if (!CALL_LIBRARY(nz_error_stats, format, &x, &placement, &stats, &bits_per_value))
        return nullptr;
    return Py_BuildValue("Nd", build_stats(&stats), bits_per_value);
}

static PyObject *score_result(call_context *call) {
    const nz_tensor reference = import_array(call, get_positional(call, 0), "reference");
    const nz_tensor result = import_array(call, get_positional(call, 1), "result");
    nz_stats stats;
    nz_row_stats rows;
    if (!CALL_LIBRARY(nz_score_with_rows, &reference, &result, &stats, &rows))
        return nullptr;
    return Py_BuildValue("Ndd", build_stats(&stats), rows.median_sqnr_db, rows.max_energy_fraction);
}

static PyObject *mask_gradient(call_context *call) {
    const nz_format *format = get_format(call, get_positional(call, 0));
    const nz_tensor x = import_array(call, get_positional(call, 1), "x");
    const nz_placement placement = get_placement(get_positional(call, 2));
    const nz_tensor dy = import_array(call, get_positional(call, 3), "the gradient");
    OWNED_TENSOR dx = {};
    CALL_LIBRARY(nz_straight_through, format, &x, &placement, &dy, true, &dx);
    return export_tensor(call, &dx);
}

static PyObject *compute_affine_gradients(call_context *call) {
    const nz_format *format = get_format(call, get_positional(call, 0));
    const nz_tensor x = import_array(call, get_positional(call, 1), "x");
    const nz_tensor dy = import_array(call, get_positional(call, 2), "the gradient");
    const nz_tensor d_step = import_output(call, get_positional(call, 3), "d_step");
    const nz_tensor d_zero_point = import_output(call, get_positional(call, 4), "d_zero_point");
    const double grad_factor = get_double(call, "grad_factor");
    OWNED_TENSOR dx = {};
    CALL_LIBRARY(nz_affine_gradients, format, &x, &dy, grad_factor, &dx, d_step.data,
                 d_zero_point.data);
    return export_tensor(call, &dx);
}

binding_function rounding_functions[] = {BINDING_FUNCTION(create_placement),
                                         BINDING_FUNCTION(round_values),
                                         BINDING_FUNCTION(compute_error_stats),
                                         BINDING_FUNCTION(score_result),
                                         BINDING_FUNCTION(mask_gradient),
                                         BINDING_FUNCTION(compute_affine_gradients),
                                         {}};
