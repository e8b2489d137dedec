/* Workloads. The positional arguments are the operands, and the keywords the rest. */
#include "arrays.h"

static nz_sizes get_sizes(call_context *call, const char *name) {
    PyObject *list = get_keyword(call, name);
    const Py_ssize_t count = get_length(call, name);
    if (list && (count < 1 || count > NZ_MAX_SPATIAL)) {
        PyErr_Format(bad_input_class,
                     "%s=%.200R: expected one value, or one for each of 1 to %d spatial axes", name,
                     list, NZ_MAX_SPATIAL);
        return (nz_sizes){};
    }
    nz_sizes sizes = {.count = (int)count};
    for (int axis = 0; axis < count; axis++)
        sizes.at[axis] = convert_integer(get_item(call, name, axis), name, INT64_MIN, INT64_MAX);
    return sizes;
}

static nz_conv read_conv(call_context *call) {
    nz_conv conv = {.window_strides = get_sizes(call, "window_strides"),
                    .lhs_dilation = get_sizes(call, "lhs_dilation"),
                    .rhs_dilation = get_sizes(call, "rhs_dilation"),
                    .pad_low = get_sizes(call, "pad_low"),
                    .pad_high = get_sizes(call, "pad_high"),
                    .feature_group_count = get_int64(call, "feature_group_count"),
                    .batch_group_count = get_int64(call, "batch_group_count")};
    conv.padding = conv.pad_low.count ? NZ_PAD_EXPLICIT : get_int(call, "padding");
    const char *name = "dimension_numbers";
    for (int index = 0; index < 3 && get_keyword(call, name); index++)
        conv.dimension_numbers[index] = encode_text(call, get_item(call, name, index), name);
    return conv;
}

static nz_pool read_pool(call_context *call) {
    return (nz_pool){.kernel_size = get_sizes(call, "kernel_size"),
                     .stride = get_sizes(call, "stride"),
                     .padding = get_sizes(call, "padding"),
                     .dilation = get_sizes(call, "dilation"),
                     .output_size = get_sizes(call, "output_size"),
                     .ceil_mode = get_flag(call, "ceil_mode"),
                     .exclude_pad = get_flag(call, "exclude_pad"),
                     .divisor_override = get_int64(call, "divisor_override"),
                     .padded_windows = get_flag(call, "padded_windows")};
}

static nz_workload read_workload(call_context *call) {
    nz_workload workload = {.op = get_int(call, "op"), .has_axis = get_keyword(call, "axis")};
    if (workload.has_axis)
        workload.axis = get_int(call, "axis");
    if (workload.op == NZ_OP_EINSUM)
        workload.equation = get_text(call, "equation");
    else if (workload.op == NZ_OP_CONV)
        workload.conv = read_conv(call);
    else
        workload.pool = read_pool(call);
    return workload;
}

/* Each tensor's random stream is its index in the order operands, bias, output. */
static nz_operands read_operands(call_context *call) {
    const Py_ssize_t count = call->positional_count;
    if ((count < 1 || count > NZ_MAX_OPERANDS) && !PyErr_Occurred())
        PyErr_Format(bad_input_class, "%zd operands were given: expected 1 to %d", count,
                     NZ_MAX_OPERANDS);
    nz_tensor *views = allocate_array(call, count + 1, sizeof *views);
    if (!views)
        return (nz_operands){};
    nz_operands operands = {.count = (int)count,
                            .bias_stream = count,
                            .output_stream = count + 1,
                            .seed = get_uint64(call, "seed")};
    for (int index = 0; index < count; index++) {
        views[index] = import_array(call, get_positional(call, index), index ? "weight" : "input");
        operands.tensors[index] = &views[index];
        operands.streams[index] = index;
    }
    views[count] = import_array(call, get_keyword(call, "bias"), "bias");
    operands.bias = views[count].data ? &views[count] : nullptr;
    return operands;
}

static nz_roles read_roles(call_context *call) {
    return (nz_roles){.input = get_format(call, get_keyword(call, "input")),
                      .weight = get_format(call, get_keyword(call, "weight")),
                      .bias = get_format(call, get_keyword(call, "bias_format")),
                      .output = get_format(call, get_keyword(call, "output")),
                      .accumulator = get_optional_text(call, "accumulator")};
}

static PyObject *compute_workload(call_context *call) {
    const nz_workload workload = read_workload(call);
    const nz_operands operands = read_operands(call);
    const nz_roles roles = read_roles(call);
    OWNED_TENSOR output = {};
    CALL_LIBRARY(nz_compute, &workload, &operands, &roles, &output);
    return export_tensor(call, &output);
}

static PyObject *measure_point(call_context *call) {
    const nz_workload workload = read_workload(call);
    const nz_operands operands = read_operands(call);
    const nz_roles roles = read_roles(call);
    const int run_count = get_int(call, "run_count");
    nz_job *job = nullptr;
    nz_point point;
    if (CALL_LIBRARY(nz_job_new, &workload, &operands, &job))
        nz_job_set_cache_limit(job, 0);
    PyObject *runs = PyErr_Occurred() ? nullptr : PyList_New(run_count);
    for (int run = 0; run < run_count && CALL_LIBRARY(nz_job_run, job, &roles, &point, nullptr);
         run++)
        PyList_SetItem(runs, run,
                       Py_BuildValue("dds", point.seconds, point.stats.sqnr_db, point.route));
    nz_job_free(job);
    return runs;
}

static PyObject *check_accumulator(call_context *call) {
    const char *accumulator = get_text(call, "accumulator");
    CALL_LIBRARY(nz_accumulator_check, accumulator);
    return Py_NewRef(Py_None);
}

binding_function workload_functions[] = {BINDING_FUNCTION(compute_workload),
                                         BINDING_FUNCTION(measure_point),
                                         BINDING_FUNCTION(check_accumulator),
                                         {}};
