/* One call from Python: its arguments, and the library calls that it makes.
 *
 * While an exception is set, the functions here and in arrays.h do nothing and return zero, and the
 * call's result is discarded. So a binding function can read all its arguments without checks. */
#ifndef NZ_BINDING_CALL_H
#define NZ_BINDING_CALL_H

/* Use no `#` format unit and no Py_RETURN_NONE: compiled with a newer Python's headers, they fail
 * on an older Python. */
#define Py_LIMITED_API 0x030a0000
#include <Python.h>

#include "dlpack.h"
#include "numzoo.h"

/* A choice for nz_set_device. */
typedef struct {
    char text[32];
} device_choice;

typedef struct {
    PyObject *const *positional;
    Py_ssize_t positional_count;
    PyObject *keywords; /* a dict, or null */
    /* What must outlive the call. The list is for calls with more objects than the array holds. */
    PyObject *owners[4], *more_owners;
    int owner_count;
    /* Results are arrays of the kind of the first array that was imported. */
    bool has_array;
    PyObject *first_tensor;                /* that array if it is a PyTorch tensor, else null */
    const DLPackExchangeAPI *exchange_api; /* of `first_tensor` */
    bool is_first_tensor_on_device;
    device_choice previous_device; /* empty unless an array has selected `device_id` */
    int device_id;
} call_context;

typedef struct {
    PyMethodDef definition;
    PyObject *(*function)(call_context *call);
} binding_function;

/* Each table ends with a zeroed entry. _binding.pyi has the signatures. */
extern binding_function format_functions[], rounding_functions[], code_functions[],
    workload_functions[], sweep_functions[], result_functions[], file_functions[],
    process_functions[];
#define BINDING_FUNCTION(name) {.definition.ml_name = #name, .function = name}

extern PyObject *error_class, *bad_input_class; /* numzoo.Error and numzoo.BadInput */
extern PyObject *format_cache;                  /* numzoo.formats maps specs to formats in it */

static inline void release_reference(PyObject **reference) {
    Py_XDECREF(*reference);
}
#define OWNED [[gnu::cleanup(release_reference)]] PyObject *

/* Calls a function whose last parameter is an nz_error, without the GIL. Evaluates to false if an
 * exception is set: an earlier one, that of a callback or signal handler, or the failure's. */
#define CALL_LIBRARY(function, ...)                                                                \
    ({                                                                                             \
        bool call_succeeded = false;                                                               \
        if (!PyErr_Occurred()) {                                                                   \
            nz_error call_error;                                                                   \
            PyThreadState *call_thread = PyEval_SaveThread();                                      \
            nz_status call_status = function(__VA_ARGS__, &call_error);                            \
            PyEval_RestoreThread(call_thread);                                                     \
            if (call_status != NZ_OK)                                                              \
                raise_failure(call_status, &call_error);                                           \
            call_succeeded = call_status == NZ_OK && !PyErr_Occurred();                            \
        }                                                                                          \
        call_succeeded;                                                                            \
    })

void raise_failure(nz_status status, const nz_error *error);
void log_warning(const char *text);

/* Gives the call a new reference, or null, to release at its end. Returns it borrowed. */
PyObject *keep_alive(call_context *call, PyObject *object);
void release_owners(call_context *call);

/* These return borrowed references. A keyword that is absent or None gives null. */
PyObject *get_positional(call_context *call, Py_ssize_t index);
PyObject *get_keyword(call_context *call, const char *name);

/* Keyword arguments as C values. An absent keyword gives zero. */
bool get_flag(call_context *call, const char *name);
double get_double(call_context *call, const char *name);
int get_int(call_context *call, const char *name);
int64_t get_int64(call_context *call, const char *name);
uint64_t get_uint64(call_context *call, const char *name);
const char *get_optional_text(call_context *call, const char *name);
const char *get_text(call_context *call, const char *name); /* required */

/* The length of a keyword argument that is a list, or 0 if it is absent; and one of its items. */
Py_ssize_t get_length(call_context *call, const char *name);
PyObject *get_item(call_context *call, const char *name, Py_ssize_t index);

/* Makes the entries of an item that is a dict the call's keywords, and returns the previous ones
 * for the caller to put back. */
PyObject *enter_item(call_context *call, const char *name, Py_ssize_t index);

/* `name` is the parameter, for messages. Text is UTF-8 that lasts for the call. */
int64_t convert_integer(PyObject *value, const char *name, int64_t min, int64_t max);
const char *encode_text(call_context *call, PyObject *value, const char *name);
PyObject *decode_text(const char *text);

/* Zeroed memory that lasts for the call. */
void *allocate_array(call_context *call, size_t count, size_t item_size);

/* The format of a spec or a numzoo.Format, which lasts for the call; null for null. */
const nz_format *get_format(call_context *call, PyObject *spec);

/* Appends the formats of the keyword `patterns`, or the default zoo if it is None. */
void read_format_list(call_context *call, nz_format_list *list);

/* The placement in bytes from create_placement. */
nz_placement get_placement(PyObject *bytes);

/* Returns a handle that takes over `results`, even if it fails. */
PyObject *wrap_results(nz_results *results);

/* Selects a device for the calling thread, and returns the choice that restores the last one. */
device_choice select_device(const char *choice);

/* A stream for the library's print functions. Closing it returns what they printed. */
typedef struct {
    FILE *file;
    char *text;
    size_t size;
} text_stream;

FILE *open_text_stream(text_stream *stream);
PyObject *close_text_stream(text_stream *stream);

#endif
