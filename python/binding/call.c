/* Conversion of arguments, text and failures between Python and the library. */
#include "call.h"

#include <stdckdint.h>

PyObject *error_class, *bad_input_class;

void raise_failure(nz_status status, const nz_error *error) {
    OWNED message = decode_text(error->message);
    if (message)
        PyErr_SetObject(status == NZ_BAD_INPUT ? bad_input_class : error_class, message);
}

void log_warning(const char *text) {
    OWNED message = decode_text(text);
    OWNED logging = message ? PyImport_ImportModule("logging") : nullptr;
    OWNED logger = logging ? PyObject_CallMethod(logging, "getLogger", "s", "numzoo") : nullptr;
    if (logger)
        Py_XDECREF(PyObject_CallMethod(logger, "warning", "sO", "%s", message));
}

PyObject *keep_alive(call_context *call, PyObject *object) {
    if (!object)
        return nullptr;
    if (call->owner_count < (int)Py_ARRAY_LENGTH(call->owners))
        return call->owners[call->owner_count++] = object;
    OWNED reference = object;
    if (!call->more_owners)
        call->more_owners = PyList_New(0);
    return call->more_owners && PyList_Append(call->more_owners, reference) == 0 ? object : nullptr;
}

void release_owners(call_context *call) {
    for (int index = 0; index < call->owner_count; index++)
        Py_DECREF(call->owners[index]);
    Py_XDECREF(call->more_owners);
}

PyObject *get_positional(call_context *call, Py_ssize_t index) {
    if (PyErr_Occurred())
        return nullptr;
    if (index < call->positional_count)
        return call->positional[index];
    return PyErr_Format(PyExc_TypeError, "%zd positional arguments: expected at least %zd",
                        call->positional_count, index + 1);
}

/* Unlike get_keyword, this can return None. */
static PyObject *find_keyword(call_context *call, const char *name) {
    return call->keywords && !PyErr_Occurred() ? PyDict_GetItemString(call->keywords, name)
                                               : nullptr;
}

PyObject *get_keyword(call_context *call, const char *name) {
    PyObject *value = find_keyword(call, name);
    return value == Py_None ? nullptr : value;
}

bool get_flag(call_context *call, const char *name) {
    PyObject *value = get_keyword(call, name);
    return value && PyObject_IsTrue(value) == 1;
}

/* Replaces the TypeError of a failed conversion by one that names the parameter. */
static void rename_type_error(PyObject *value, const char *name, const char *expected) {
    if (PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_TypeError)) {
        PyErr_Clear();
        PyErr_Format(PyExc_TypeError, "%s=%.200R: expected %s", name, value, expected);
    }
}

double get_double(call_context *call, const char *name) {
    PyObject *value = find_keyword(call, name);
    if (!value)
        return 0;
    const double number = PyFloat_AsDouble(value);
    rename_type_error(value, name, "a real number");
    return number;
}

static PyObject *convert_to_index(PyObject *value, const char *name) {
    if (!value || PyErr_Occurred())
        return nullptr;
    PyObject *integer = PyNumber_Index(value);
    rename_type_error(value, name, "an integer");
    return integer;
}

int64_t convert_integer(PyObject *value, const char *name, int64_t min, int64_t max) {
    OWNED integer = convert_to_index(value, name);
    if (!integer)
        return 0;
    int overflow;
    const int64_t number = PyLong_AsLongLongAndOverflow(integer, &overflow);
    if (!overflow && min <= number && number <= max)
        return number;
    PyErr_Format(bad_input_class, "%s=%.200R: expected an integer from %lld to %lld", name, value,
                 (long long)min, (long long)max);
    return 0;
}

int get_int(call_context *call, const char *name) {
    return (int)convert_integer(find_keyword(call, name), name, INT_MIN, INT_MAX);
}

int64_t get_int64(call_context *call, const char *name) {
    return convert_integer(find_keyword(call, name), name, INT64_MIN, INT64_MAX);
}

uint64_t get_uint64(call_context *call, const char *name) {
    OWNED integer = convert_to_index(find_keyword(call, name), name);
    if (!integer)
        return 0;
    const uint64_t number = PyLong_AsUnsignedLongLong(integer);
    if (!PyErr_Occurred())
        return number;
    PyErr_Clear();
    PyErr_Format(bad_input_class, "%s=%.200R: expected an integer from 0 to 2^64 - 1", name,
                 integer);
    return 0;
}

const char *encode_text(call_context *call, PyObject *value, const char *name) {
    if (PyErr_Occurred())
        return nullptr;
    PyObject *text = keep_alive(call, PyOS_FSPath(value));
    rename_type_error(value, name, "a string or a path");
    if (text && PyUnicode_Check(text))
        text = keep_alive(call, text == value
                                    ? PyUnicode_AsEncodedString(text, "utf-8", "surrogateescape")
                                    : PyUnicode_EncodeFSDefault(text));
    if (!text)
        return nullptr;
    const char *chars = PyBytes_AsString(text);
    if (strlen(chars) == (size_t)PyBytes_Size(text))
        return chars;
    PyErr_Format(bad_input_class, "%s=%.200R: expected text without a NUL character", name, value);
    return nullptr;
}

PyObject *decode_text(const char *text) {
    return PyErr_Occurred() ? nullptr : PyUnicode_DecodeUTF8(text, strlen(text), "surrogateescape");
}

const char *get_optional_text(call_context *call, const char *name) {
    PyObject *value = get_keyword(call, name);
    return value ? encode_text(call, value, name) : nullptr;
}

const char *get_text(call_context *call, const char *name) {
    PyObject *value = find_keyword(call, name);
    return encode_text(call, value ? value : Py_None, name);
}

Py_ssize_t get_length(call_context *call, const char *name) {
    PyObject *list = get_keyword(call, name);
    const Py_ssize_t length = list ? PyList_Size(list) : 0;
    return length < 0 ? 0 : length;
}

PyObject *get_item(call_context *call, const char *name, Py_ssize_t index) {
    PyObject *list = get_keyword(call, name);
    return list ? PyList_GetItem(list, index) : nullptr;
}

PyObject *enter_item(call_context *call, const char *name, Py_ssize_t index) {
    PyObject *previous = call->keywords;
    call->keywords = get_item(call, name, index);
    return previous;
}

void *allocate_array(call_context *call, size_t count, size_t item_size) {
    Py_ssize_t size;
    if (PyErr_Occurred())
        return nullptr;
    if (ckd_mul(&size, count, item_size))
        return PyErr_NoMemory();
    PyObject *memory = keep_alive(call, PyByteArray_FromStringAndSize(nullptr, size));
    return memory ? memset(PyByteArray_AsString(memory), 0, size) : nullptr;
}

FILE *open_text_stream(text_stream *stream) {
    *stream = (text_stream){};
    if (!PyErr_Occurred() && !(stream->file = open_memstream(&stream->text, &stream->size)))
        PyErr_NoMemory();
    return stream->file;
}

PyObject *close_text_stream(text_stream *stream) {
    if (stream->file && fclose(stream->file) != 0 && !PyErr_Occurred())
        PyErr_NoMemory();
    PyObject *text = decode_text(stream->text);
    free(stream->text);
    return text;
}
