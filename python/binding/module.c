/* The extension module numzoo._binding, the only code through which Python calls the library. */
#include "arrays.h"

static PyObject *create_keywords(PyObject *names, PyObject *const *values) {
    OWNED keywords = PyDict_New();
    for (Py_ssize_t index = 0; keywords && index < PyTuple_Size(names); index++)
        if (PyDict_SetItem(keywords, PyTuple_GetItem(names, index), values[index]) != 0)
            return nullptr;
    return Py_XNewRef(keywords);
}

/* `self` is a capsule that holds the binding_function. */
static PyObject *dispatch_call(PyObject *self, PyObject *const *arguments,
                               Py_ssize_t positional_count, PyObject *keyword_names) {
    const binding_function *entry = PyCapsule_GetPointer(self, nullptr);
    OWNED keywords =
        keyword_names ? create_keywords(keyword_names, arguments + positional_count) : nullptr;
    call_context call = {
        .positional = arguments, .positional_count = positional_count, .keywords = keywords};
    PyObject *result = entry->function(&call);
    restore_device(&call);
    release_owners(&call);
    if (PyErr_Occurred())
        Py_CLEAR(result);
    return result;
}

/* Takes over `value`, which may be null. */
static bool add_attribute(PyObject *module, const char *name, PyObject *value) {
    OWNED reference = value;
    return PyModule_AddObjectRef(module, name, reference) == 0;
}

static bool add_functions(PyObject *module) {
    binding_function *const tables[] = {format_functions,   rounding_functions, code_functions,
                                        workload_functions, sweep_functions,    result_functions,
                                        file_functions,     process_functions,  nullptr};
    for (binding_function *const *table = tables; *table; table++)
        for (binding_function *entry = *table; entry->function; entry++) {
            PyMethodDef *definition = &entry->definition;
            definition->ml_meth = (PyCFunction)(void (*)(void))dispatch_call;
            definition->ml_flags = METH_FASTCALL | METH_KEYWORDS;
            OWNED self = PyCapsule_New(entry, nullptr, nullptr);
            if (!self ||
                !add_attribute(module, definition->ml_name, PyCFunction_New(definition, self)))
                return false;
        }
    return true;
}

static PyObject *create_dtype_codes(void) {
    OWNED codes = Py_BuildValue("{si}", "bool", NZ_U8);
    for (int type = 0; codes && type < DTYPE_COUNT; type++) {
        OWNED code = PyLong_FromLong(type);
        if (!code || PyDict_SetItemString(codes, dtypes[type].name, code) != 0)
            return nullptr;
    }
    return Py_XNewRef(codes);
}

static bool add_variables(PyObject *module) {
    return PyModule_AddStringConstant(module, "VERSION", nz_version()) == 0 &&
           PyModule_AddObjectRef(module, "format_cache", format_cache) == 0 &&
           add_attribute(module, "DTYPES", create_dtype_codes()) &&
           add_attribute(module, "PARTS",
                         Py_BuildValue("{sisisi}", "codes", NZ_CODES, "scales", NZ_SCALES,
                                       "zero_points", NZ_ZERO_POINTS)) &&
           add_attribute(module, "PADDINGS",
                         Py_BuildValue("{sisisi}", "valid", NZ_PAD_VALID, "same", NZ_PAD_SAME,
                                       "same_lower", NZ_PAD_SAME_LOWER)) &&
           add_attribute(module, "OPS",
                         Py_BuildValue("{sisisisisisi}", "relu", NZ_OP_RELU, "einsum", NZ_OP_EINSUM,
                                       "conv", NZ_OP_CONV, "avg_pool", NZ_OP_AVG_POOL, "max_pool",
                                       NZ_OP_MAX_POOL, "adaptive_avg_pool",
                                       NZ_OP_ADAPTIVE_AVG_POOL));
}

PyMODINIT_FUNC PyInit__binding(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "numzoo._binding",
                                     .m_size = -1};
    const char *cpu_variant;
    OWNED errors = PyImport_ImportModule("numzoo._errors");
    if (!errors || !(error_class = PyObject_GetAttrString(errors, "Error")) ||
        !(bad_input_class = PyObject_GetAttrString(errors, "BadInput")) ||
        !(format_cache = PyDict_New()) || !CALL_LIBRARY(nz_cpu_variant, &cpu_variant) ||
        !initialize_imports() || !initialize_exports())
        return nullptr;
    OWNED module = PyModule_Create(&definition);
    return module && add_functions(module) && add_variables(module) ? Py_NewRef(module) : nullptr;
}
