/* Threads, devices, signals and the floating-point mode. */
#include "call.h"

#include "base/float_state.h"

static PyObject *set_threads(call_context *call) {
    const int thread_count = get_int(call, "threads");
    if (!PyErr_Occurred())
        nz_set_threads(thread_count);
    return Py_NewRef(Py_None);
}

static PyObject *get_device_name(call_context *) {
    return decode_text(nz_device_name());
}

device_choice select_device(const char *choice) {
    device_choice previous;
    const char *name = nz_device_name(); /* the choice, then perhaps the model in parentheses */
    snprintf(previous.text, sizeof previous.text, "%.*s", (int)strcspn(name, " "), name);
    if (CALL_LIBRARY(nz_set_device, choice, 0) && nz_device_warning())
        log_warning(nz_device_warning());
    return previous;
}

static PyObject *set_device(call_context *call) {
    const device_choice previous = select_device(get_text(call, "device"));
    return decode_text(previous.text);
}

static _Atomic unsigned long signal_thread_id;

/* Runs Python's signal handlers, and stops the library call if one raises. Its exception stays set
 * on this thread until that call returns. */
static bool run_signal_handlers(void) {
    if (PyThread_get_thread_ident() != signal_thread_id)
        return false;
    const PyGILState_STATE state = PyGILState_Ensure();
    const bool has_raised = !PyErr_Occurred() && PyErr_CheckSignals() != 0;
    PyGILState_Release(state);
    return has_raised;
}

static PyObject *connect_signals(call_context *call) {
    signal_thread_id = get_uint64(call, "main_thread_id");
    nz_set_interrupt_callback(run_signal_handlers);
    return Py_NewRef(Py_None);
}

static PyObject *call_in_default_float_mode(call_context *call) {
    PyObject *function = get_positional(call, 0), *positional = get_positional(call, 1);
    if (!positional)
        return nullptr;
    const nz_float_state caller_state = nz_get_float_state();
    nz_use_default_float_mode(caller_state);
    PyObject *result = PyObject_Call(function, positional, call->keywords);
    nz_change_float_state(nz_get_float_state(), caller_state);
    return result;
}

binding_function process_functions[] = {BINDING_FUNCTION(set_threads),
                                        BINDING_FUNCTION(get_device_name),
                                        BINDING_FUNCTION(set_device),
                                        BINDING_FUNCTION(connect_signals),
                                        BINDING_FUNCTION(call_in_default_float_mode),
                                        {}};
