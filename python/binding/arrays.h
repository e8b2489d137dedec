/* Python's arrays as the library's tensors, and back, through DLPack and without a copy. */
#ifndef NZ_BINDING_ARRAYS_H
#define NZ_BINDING_ARRAYS_H

#include "call.h"

#define OWNED_TENSOR [[gnu::cleanup(nz_tensor_free)]] nz_tensor

typedef struct {
    const char *name; /* as in NumPy, ml_dtypes and PyTorch */
    DLDataType dlpack_type;
} dtype_description;

constexpr int DTYPE_COUNT = NZ_E8M0 + 1;
extern const dtype_description dtypes[DTYPE_COUNT]; /* indexed by nz_dtype */

/* These return false, with an exception set, if the module cannot be initialized. */
bool initialize_imports(void);
bool initialize_exports(void);

/* The module numzoo._arrays, which converts what DLPack cannot describe. */
PyObject *get_arrays_module(void);

/* A view that lasts for the call; of null, no tensor. `name` is the parameter, for messages. A
 * tensor in device memory selects its device and its library's current stream for the call. */
nz_tensor import_array(call_context *call, PyObject *array, const char *name);

/* The same, for an array that the library will write. */
nz_tensor import_output(call_context *call, PyObject *array, const char *name);

/* Undoes what the call's tensors selected. */
void restore_device(call_context *call);

/* Moves a tensor into a PyTorch tensor if the call's first array was one, and else into a NumPy
 * array. No tensor gives None. */
PyObject *export_tensor(call_context *call, nz_tensor *tensor);

#endif
