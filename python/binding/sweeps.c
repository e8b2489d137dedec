/* Sweeps and comparisons. The library calls back on the calling thread, where the exception of a
 * callback stays set and stops the run. */
#include "arrays.h"

static bool report_progress(void *call, int64_t done, int64_t total, const char *workload) {
    const PyGILState_STATE state = PyGILState_Ensure();
    PyObject *progress = get_keyword(call, "progress");
    if (progress)
        Py_XDECREF(PyObject_CallFunction(progress, "LLN", (long long)done, (long long)total,
                                         decode_text(workload)));
    const bool continues = !PyErr_Occurred();
    PyGILState_Release(state);
    return continues;
}

static void log_notice(void *, const char *line) {
    const PyGILState_STATE state = PyGILState_Ensure();
    log_warning(line);
    PyGILState_Release(state);
}

static nz_run_options read_run_options(call_context *call) {
    return (nz_run_options){.output = get_optional_text(call, "output"),
                            .save_outputs = get_flag(call, "save_outputs"),
                            .force = get_flag(call, "force"),
                            .update = get_flag(call, "update"),
                            .progress = report_progress,
                            .notice = log_notice,
                            .context = call};
}

/* Logs how many points failed, and returns a handle that takes over `results`. */
static PyObject *finish_run(nz_results *results) {
    nz_error error;
    if (results && nz_results_check(results, &error) != NZ_OK)
        log_warning(error.message);
    return wrap_results(results);
}

static nz_experiment *read_experiment(call_context *call) {
    const char *text = get_optional_text(call, "text");
    const char *path = text ? get_optional_text(call, "directory") : get_text(call, "experiment");
    nz_experiment *experiment = nullptr;
    if (text)
        CALL_LIBRARY(nz_experiment_parse, text, path, &experiment);
    else
        CALL_LIBRARY(nz_experiment_load, path, &experiment);
    return experiment;
}

static PyObject *check_experiment(call_context *call) {
    nz_experiment_free(read_experiment(call));
    return Py_NewRef(Py_None);
}

static PyObject *run_sweep(call_context *call) {
    const nz_run_options options = read_run_options(call);
    nz_experiment *experiment = read_experiment(call);
    nz_results *results = nullptr;
    CALL_LIBRARY(nz_sweep, experiment, &options, &results);
    nz_experiment_free(experiment);
    return finish_run(results);
}

static bool read_tensor_bytes(void *call, int64_t index, int64_t size, void *data) {
    const PyGILState_STATE state = PyGILState_Ensure();
    nz_tensor bytes = nz_tensor_view(data, NZ_U8, 1, &size);
    PyObject *read_bytes = get_keyword(call, "read_bytes");
    if (read_bytes)
        Py_XDECREF(
            PyObject_CallFunction(read_bytes, "LN", (long long)index, export_tensor(call, &bytes)));
    const bool is_read = !PyErr_Occurred();
    PyGILState_Release(state);
    return is_read;
}

static nz_tensor_description read_description(call_context *call) {
    nz_tensor_description description = {.name = get_text(call, "name"),
                                         .type = get_int(call, "type"),
                                         .rank = (int)get_length(call, "shape"),
                                         .unsupported_type =
                                             get_optional_text(call, "unsupported_type"),
                                         .is_packed = get_flag(call, "is_packed"),
                                         .tied_to = get_optional_text(call, "tied_to")};
    if (description.rank > NZ_MAX_RANK && !PyErr_Occurred())
        PyErr_Format(bad_input_class, "tensor '%s' has %d axes: expected at most %d",
                     description.name, description.rank, NZ_MAX_RANK);
    for (int axis = 0; axis < description.rank && !PyErr_Occurred(); axis++)
        description.shape[axis] =
            convert_integer(get_item(call, "shape", axis), "shape", 0, INT64_MAX);
    return description;
}

static nz_tensor_file *open_memory_checkpoint(call_context *call) {
    const Py_ssize_t count = get_length(call, "descriptions");
    nz_tensor_description *descriptions = allocate_array(call, count, sizeof *descriptions);
    for (Py_ssize_t index = 0; descriptions && index < count; index++) {
        PyObject *keywords = enter_item(call, "descriptions", index);
        descriptions[index] = read_description(call);
        call->keywords = keywords;
    }
    const nz_memory_checkpoint checkpoint = {.name = get_text(call, "checkpoint_name"),
                                             .tensors = descriptions,
                                             .tensor_count = count,
                                             .config_json = get_optional_text(call, "config_json"),
                                             .read_bytes = read_tensor_bytes,
                                             .context = call};
    nz_tensor_file *file = nullptr;
    CALL_LIBRARY(nz_tensor_file_open_memory, &checkpoint, &file);
    return file;
}

static PyObject *run_comparison(call_context *call) {
    const nz_run_options options = read_run_options(call);
    [[gnu::cleanup(nz_format_list_free)]] nz_format_list formats = {};
    read_format_list(call, &formats);
    const Py_ssize_t override_count = get_length(call, "axis_overrides");
    nz_axis_override *overrides = allocate_array(call, override_count, sizeof *overrides);
    for (Py_ssize_t index = 0; overrides && index < override_count; index++) {
        PyObject *keywords = enter_item(call, "axis_overrides", index);
        overrides[index] = (nz_axis_override){.glob = get_optional_text(call, "glob"),
                                              .axis = get_int(call, "axis")};
        call->keywords = keywords;
    }
    const char *path = get_optional_text(call, "path");
    nz_tensor_file *file = path ? nullptr : open_memory_checkpoint(call);
    const nz_comparison comparison = {.path = path,
                                      .file = file,
                                      .name = get_optional_text(call, "name"),
                                      .formats = &formats,
                                      .seed = get_uint64(call, "seed"),
                                      .axis_overrides = overrides,
                                      .axis_override_count = override_count};
    nz_results *results = nullptr;
    CALL_LIBRARY(nz_compare, &comparison, &options, &results);
    nz_tensor_file_close(file);
    return finish_run(results);
}

binding_function sweep_functions[] = {BINDING_FUNCTION(check_experiment),
                                      BINDING_FUNCTION(run_sweep),
                                      BINDING_FUNCTION(run_comparison),
                                      {}};
