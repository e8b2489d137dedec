/* Writing tensors and bytes, and checking output paths. */
#include "arrays.h"

static PyObject *save_tensor(call_context *call) {
    const char *path = get_text(call, "path");
    const nz_tensor tensor = import_array(call, get_positional(call, 0), "the tensor");
    CALL_LIBRARY(nz_tensor_save, path, &tensor);
    return Py_NewRef(Py_None);
}

static PyObject *save_bytes(call_context *call) {
    const char *path = get_text(call, "path");
    const nz_tensor bytes = import_array(call, get_positional(call, 0), "data");
    CALL_LIBRARY(nz_bytes_save, path, bytes.data, nz_tensor_count(&bytes));
    return Py_NewRef(Py_None);
}

static PyObject *check_output(call_context *call) {
    const char *path = get_text(call, "path"), *input = get_optional_text(call, "input");
    CALL_LIBRARY(nz_check_output, path, input);
    return Py_NewRef(Py_None);
}

static PyObject *check_overwrite(call_context *call) {
    const char *path = get_text(call, "path");
    CALL_LIBRARY(nz_check_overwrite, path);
    return Py_NewRef(Py_None);
}

binding_function file_functions[] = {BINDING_FUNCTION(save_tensor),
                                     BINDING_FUNCTION(save_bytes),
                                     BINDING_FUNCTION(check_output),
                                     BINDING_FUNCTION(check_overwrite),
                                     {}};
