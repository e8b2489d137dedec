/* The DLPack consumer. NumPy arrays and PyTorch tensors are read directly; every other array, and
 * any that its library cannot export, is first passed to numzoo._arrays.prepare_array. */
#include "arrays.h"

const dtype_description dtypes[DTYPE_COUNT] = {
    [NZ_F32] = {"float32", {kDLFloat, 32, 1}},
    [NZ_F64] = {"float64", {kDLFloat, 64, 1}},
    [NZ_F16] = {"float16", {kDLFloat, 16, 1}},
    [NZ_BF16] = {"bfloat16", {kDLBfloat, 16, 1}},
    [NZ_I8] = {"int8", {kDLInt, 8, 1}},
    [NZ_I16] = {"int16", {kDLInt, 16, 1}},
    [NZ_I32] = {"int32", {kDLInt, 32, 1}},
    [NZ_I64] = {"int64", {kDLInt, 64, 1}},
    [NZ_U8] = {"uint8", {kDLUInt, 8, 1}},
    [NZ_U16] = {"uint16", {kDLUInt, 16, 1}},
    [NZ_U32] = {"uint32", {kDLUInt, 32, 1}},
    [NZ_U64] = {"uint64", {kDLUInt, 64, 1}},
    [NZ_E4M3] = {"float8_e4m3fn", {kDLFloat8_e4m3fn, 8, 1}},
    [NZ_E5M2] = {"float8_e5m2", {kDLFloat8_e5m2, 8, 1}},
    [NZ_E4M3FNUZ] = {"float8_e4m3fnuz", {kDLFloat8_e4m3fnuz, 8, 1}},
    [NZ_E5M2FNUZ] = {"float8_e5m2fnuz", {kDLFloat8_e5m2fnuz, 8, 1}},
    [NZ_E8M0] = {"float8_e8m0fnu", {kDLFloat8_e8m0fnu, 8, 1}}};

static PyObject *ndarray_class, *export_ndarray, *is_neg_name;
static PyObject *exchange_apis; /* a capsule for each tensor class that prepare_array accepted */

bool initialize_imports(void) {
    OWNED numpy = PyImport_ImportModule("numpy");
    OWNED operators = numpy ? PyImport_ImportModule("operator") : nullptr;
    OWNED method_caller = operators ? PyObject_GetAttrString(operators, "methodcaller") : nullptr;
    OWNED method = Py_BuildValue("(s)", "__dlpack__");
    OWNED keywords =
        Py_BuildValue("{s(II)}", "max_version", DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION);
    return !PyErr_Occurred() && (export_ndarray = PyObject_Call(method_caller, method, keywords)) &&
           (ndarray_class = PyObject_GetAttrString(numpy, "ndarray")) &&
           (is_neg_name = PyUnicode_InternFromString("is_neg")) && (exchange_apis = PyDict_New());
}

PyObject *get_arrays_module(void) {
    static PyObject *module; /* it imports this one, so it is looked up on first use */
    if (!module)
        module = PyImport_ImportModule("numzoo._arrays");
    return module;
}

typedef struct {
    DLTensor tensor;
    bool is_writable;
    const DLPackExchangeAPI *exchange_api; /* null unless it is a PyTorch tensor */
} exported_array;

/* The capsule is not renamed, so it keeps the tensor and calls the deleter when it is released. */
static bool read_capsule(PyObject *capsule, exported_array *exported) {
    if (PyCapsule_IsValid(capsule, "dltensor")) {
        *exported = (exported_array){*(DLTensor *)PyCapsule_GetPointer(capsule, "dltensor")};
        return true;
    }
    const DLManagedTensorVersioned *managed = PyCapsule_GetPointer(capsule, "dltensor_versioned");
    if (!managed)
        return false;
    if (managed->version.major != DLPACK_MAJOR_VERSION) {
        PyErr_Format(PyExc_TypeError, "__dlpack__ returned version %u.%u: expected %u.x",
                     managed->version.major, managed->version.minor, DLPACK_MAJOR_VERSION);
        return false;
    }
    *exported = (exported_array){.tensor = managed->dl_tensor,
                                 .is_writable = !(managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY)};
    return true;
}

/* Returns false, perhaps with an exception set, unless `array` exports its values as they are. */
static bool export_directly(call_context *call, PyObject *array, exported_array *exported) {
    PyObject *class = (PyObject *)Py_TYPE(array);
    if (class == ndarray_class) {
        PyObject *capsule =
            keep_alive(call, PyObject_CallFunctionObjArgs(export_ndarray, array, nullptr));
        return capsule && read_capsule(capsule, exported);
    }
    PyObject *api_capsule = PyDict_GetItem(exchange_apis, class);
    if (!api_capsule)
        return false;
    const DLPackExchangeAPI *api = PyCapsule_GetPointer(api_capsule, "dlpack_exchange_api");
    /* DLPack has no flag for a view whose negation PyTorch has deferred. */
    OWNED is_negated = PyObject_CallMethodObjArgs(array, is_neg_name, nullptr);
    *exported = (exported_array){.is_writable = true, .exchange_api = api};
    return is_negated == Py_False &&
           api->dltensor_from_py_object_no_sync(array, &exported->tensor) == 0;
}

static bool find_dtype(DLDataType type, nz_dtype *found) {
    if (type.code == kDLBool)
        type.code = kDLUInt;
    for (*found = 0; *found < DTYPE_COUNT; ++*found)
        if (memcmp(&dtypes[*found].dlpack_type, &type, sizeof type) == 0)
            return true;
    return false;
}

static bool view_exported(const exported_array *exported, const char *name, nz_tensor *view) {
    static double empty_data; /* a null `data` would mean "no tensor" */
    const DLTensor *tensor = &exported->tensor;
    const DLDeviceType device = tensor->device.device_type;
    const bool on_device = device == kDLCUDA && exported->exchange_api;
    nz_dtype type;
    if (!on_device && device != kDLCPU && device != kDLCUDAHost)
        PyErr_Format(PyExc_TypeError, "%s has DLPack device type %d: expected host memory", name,
                     device);
    else if (!find_dtype(tensor->dtype, &type))
        PyErr_Format(PyExc_TypeError,
                     "%s has DLPack type code %d with %d bits and %d lanes: expected real numbers "
                     "of 8 to 64 bits",
                     name, tensor->dtype.code, tensor->dtype.bits, tensor->dtype.lanes);
    else if (tensor->ndim < 0 || tensor->ndim > NZ_MAX_RANK)
        PyErr_Format(bad_input_class, "%s has %d axes: expected at most %d", name, tensor->ndim,
                     NZ_MAX_RANK);
    else {
        *view = nz_tensor_view(tensor->data ? (char *)tensor->data + tensor->byte_offset : nullptr,
                               type, tensor->ndim, tensor->shape);
        view->on_device = on_device;
        for (int axis = 0; tensor->strides && axis < view->rank; axis++)
            view->strides[axis] = tensor->strides[axis];
        if (!view->data && nz_tensor_count(view) > 0)
            PyErr_Format(PyExc_TypeError, "%s has no storage: expected an array with values", name);
        else if (!view->data)
            view->data = &empty_data;
        return view->data;
    }
    return false;
}

static bool register_tensor_class(PyObject *class) {
    OWNED api = PyObject_GetAttrString(class, "__dlpack_c_exchange_api__");
    return api && PyCapsule_GetPointer(api, "dlpack_exchange_api") &&
           PyDict_SetItem(exchange_apis, class, api) == 0;
}

/* Returns the array or capsule that `view` describes, or null. */
static PyObject *view_prepared(call_context *call, PyObject *array, const char *name,
                               exported_array *exported, nz_tensor *view) {
    PyObject *module = get_arrays_module(), *prepared, *type;
    PyObject *pair =
        module ? keep_alive(call, PyObject_CallMethod(module, "prepare_array", "Os", array, name))
               : nullptr;
    if (!pair || !PyArg_UnpackTuple(pair, "prepare_array", 2, 2, &prepared, &type))
        return nullptr;
    PyObject *class = (PyObject *)Py_TYPE(prepared);
    const bool is_exported = PyCapsule_CheckExact(prepared)
                                 ? read_capsule(prepared, exported)
                                 : (class == ndarray_class || register_tensor_class(class)) &&
                                       export_directly(call, prepared, exported);
    if (!is_exported || !view_exported(exported, name, view))
        return nullptr;
    if (type != Py_None)
        view->type = (nz_dtype)PyLong_AsLong(type);
    return prepared;
}

static void select_tensor_device(call_context *call, const exported_array *exported,
                                 const char *name) {
    const DLDevice device = exported->tensor.device;
    void *stream;
    if (*call->previous_device.text) {
        if (device.device_id != call->device_id)
            PyErr_Format(bad_input_class,
                         "%s is on cuda:%d: expected cuda:%d, as the other tensors", name,
                         device.device_id, call->device_id);
    } else if (exported->exchange_api->current_work_stream(kDLCUDA, device.device_id, &stream) ==
               0) {
        device_choice choice;
        snprintf(choice.text, sizeof choice.text, "cuda:%d", device.device_id);
        call->device_id = device.device_id;
        call->previous_device = select_device(choice.text);
        nz_set_cuda_stream(stream);
    }
}

void restore_device(call_context *call) {
    if (!*call->previous_device.text)
        return;
    PyThreadState *thread = PyEval_SaveThread();
    nz_set_cuda_stream(nullptr);
    (void)nz_set_device(call->previous_device.text, 0, nullptr); /* it was selected before */
    PyEval_RestoreThread(thread);
}

/* NumPy refuses an export with BufferError, PyTorch with RuntimeError, and this file with
 * TypeError. prepare_array then converts the array, or says what is wrong with it. */
static bool clear_export_error(void) {
    if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_BufferError) &&
        !PyErr_ExceptionMatches(PyExc_RuntimeError) && !PyErr_ExceptionMatches(PyExc_TypeError))
        return false;
    PyErr_Clear();
    return true;
}

static nz_tensor import_view(call_context *call, PyObject *array, const char *name,
                             bool is_output) {
    nz_tensor view;
    exported_array exported;
    if (!array || PyErr_Occurred())
        return (nz_tensor){};
    if (!export_directly(call, array, &exported) || !view_exported(&exported, name, &view))
        array = clear_export_error() ? view_prepared(call, array, name, &exported, &view) : nullptr;
    if (!array)
        return (nz_tensor){};
    if (!call->has_array) {
        call->has_array = true;
        call->first_tensor = exported.exchange_api ? array : nullptr;
        call->exchange_api = exported.exchange_api;
        call->is_first_tensor_on_device = view.on_device;
    }
    if (is_output && !exported.is_writable)
        PyErr_Format(bad_input_class, "%s is read-only: expected a writable array", name);
    else if (exported.exchange_api && view.on_device)
        select_tensor_device(call, &exported, name);
    return view;
}

nz_tensor import_array(call_context *call, PyObject *array, const char *name) {
    return import_view(call, array, name, false);
}

nz_tensor import_output(call_context *call, PyObject *array, const char *name) {
    return import_view(call, array, name, true);
}
