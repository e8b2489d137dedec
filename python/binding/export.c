/* The DLPack producer, which gives the library's results to NumPy and PyTorch. */
#include "arrays.h"

typedef struct {
    DLManagedTensorVersioned managed;
    void (*release)(void *owner);
    void *owner;
    int64_t dimensions[]; /* the shape, then the strides */
} managed_tensor;

/* The consumer may call this on any thread, and without the GIL. */
static void delete_managed_tensor(DLManagedTensorVersioned *managed) {
    managed_tensor *self = managed->manager_ctx;
    if (self->release)
        self->release(self->owner);
    free(self);
}

/* Takes over what `tensor` owns, unless it fails. */
static DLManagedTensorVersioned *create_managed_tensor(nz_tensor *tensor, int device_id) {
    const size_t size = tensor->rank * sizeof *tensor->shape;
    managed_tensor *self = malloc(sizeof *self + 2 * size);
    if (!self) {
        PyErr_NoMemory();
        return nullptr;
    }
    self->release = tensor->release;
    self->owner = tensor->owner;
    tensor->release = nullptr;
    memcpy(self->dimensions, tensor->shape, size);
    memcpy(self->dimensions + tensor->rank, tensor->strides, size);
    self->managed = (DLManagedTensorVersioned){
        .version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
        .manager_ctx = self,
        .deleter = delete_managed_tensor,
        .dl_tensor = {.data = tensor->data,
                      .device = tensor->on_device ? (DLDevice){kDLCUDA, device_id}
                                                  : (DLDevice){kDLCPU, 0},
                      .ndim = tensor->rank,
                      .dtype = dtypes[tensor->type].dlpack_type,
                      .shape = self->dimensions,
                      .strides = self->dimensions + tensor->rank}};
    return &self->managed;
}

/* numpy.from_dlpack takes no capsule, but an object whose __dlpack__ returns one. One such object
 * serves all threads, since no Python code runs between setting and reading `pending_capsule`. */
static PyObject *from_dlpack, *producer, *pending_capsule;

static PyObject *get_pending_capsule(PyObject *, PyObject *const *, Py_ssize_t, PyObject *) {
    return Py_XNewRef(pending_capsule);
}

bool initialize_exports(void) {
    static PyMethodDef methods[] = {{"__dlpack__", (PyCFunction)(void (*)(void))get_pending_capsule,
                                     METH_FASTCALL | METH_KEYWORDS},
                                    {}};
    static PyType_Slot slots[] = {{Py_tp_methods, methods}, {}};
    static PyType_Spec spec = {.name = "numzoo._binding.Producer", .slots = slots};
    OWNED class = PyType_FromSpec(&spec);
    OWNED numpy = class ? PyImport_ImportModule("numpy") : nullptr;
    return numpy && (from_dlpack = PyObject_GetAttrString(numpy, "from_dlpack")) &&
           (producer = PyObject_CallNoArgs(class));
}

/* A consumer renames the capsule when it takes over the tensor. */
static void delete_unused_capsule(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, "dltensor_versioned"))
        delete_managed_tensor(PyCapsule_GetPointer(capsule, "dltensor_versioned"));
}

static PyObject *create_numpy_array(DLManagedTensorVersioned *managed) {
    OWNED capsule = PyCapsule_New(managed, "dltensor_versioned", delete_unused_capsule);
    if (!capsule) {
        delete_managed_tensor(managed);
        return nullptr;
    }
    pending_capsule = capsule;
    PyObject *array = PyObject_CallFunctionObjArgs(from_dlpack, producer, nullptr);
    pending_capsule = nullptr;
    return array;
}

static PyObject *create_torch_tensor(call_context *call, DLManagedTensorVersioned *managed) {
    void *created;
    if (call->exchange_api->managed_tensor_to_py_object_no_sync(managed, &created) != 0)
        return nullptr;
    if (!call->is_first_tensor_on_device)
        return created;
    OWNED tensor = created;
    PyObject *module = get_arrays_module();
    return module ? PyObject_CallMethod(module, "copy_like", "OO", tensor, call->first_tensor)
                  : nullptr;
}

PyObject *export_tensor(call_context *call, nz_tensor *tensor) {
    if (PyErr_Occurred())
        return nullptr;
    if (!tensor->data)
        return Py_NewRef(Py_None);
    if (tensor->on_device && !call->is_first_tensor_on_device) {
        OWNED_TENSOR on_host = {};
        CALL_LIBRARY(nz_tensor_to_host, tensor, &on_host);
        return export_tensor(call, &on_host);
    }
    DLManagedTensorVersioned *managed = create_managed_tensor(tensor, call->device_id);
    if (!managed)
        return nullptr;
    return call->first_tensor ? create_torch_tensor(call, managed) : create_numpy_array(managed);
}
