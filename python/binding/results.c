/* Results tables and reports. A handle is a capsule that owns an nz_results. A column is a NumPy
 * array of numbers, or a list of strings. */
#include "arrays.h"

static void free_results(PyObject *handle) {
    nz_results_free(PyCapsule_GetPointer(handle, "nz_results"));
}

PyObject *wrap_results(nz_results *results) {
    PyObject *handle =
        PyErr_Occurred() ? nullptr : PyCapsule_New(results, "nz_results", free_results);
    if (!handle)
        nz_results_free(results);
    return handle;
}

static const nz_results *get_results(call_context *call) {
    PyObject *handle = get_positional(call, 0);
    return handle ? PyCapsule_GetPointer(handle, "nz_results") : nullptr;
}

static PyObject *load_results(call_context *call) {
    const char *path = get_text(call, "path");
    nz_results *results = nullptr;
    nz_error notice;
    if (CALL_LIBRARY(nz_results_load, path, &results) &&
        nz_results_check_complete(results, &notice) != NZ_OK)
        log_warning(notice.message);
    return wrap_results(results);
}

/* Takes over `value`, which may be null. */
static void set_entry(PyObject *dict, const char *key, PyObject *value) {
    OWNED reference = value;
    if (!PyErr_Occurred())
        PyDict_SetItemString(dict, key, reference);
}

static PyObject *list_column_kinds(call_context *) {
    PyObject *kinds = PyDict_New();
    const char *name;
    char kind;
    for (int index = 0; (name = nz_results_column(index, &kind)); index++)
        set_entry(kinds, name, PyUnicode_FromStringAndSize(&kind, 1));
    return kinds;
}

static const void *import_texts(call_context *call, PyObject *list, int64_t row_count) {
    const char **texts = allocate_array(call, row_count, sizeof *texts);
    for (int64_t row = 0; row < row_count && !PyErr_Occurred(); row++)
        texts[row] = encode_text(call, PyList_GetItem(list, row), "a cell");
    return texts;
}

/* The positional arguments are all the columns in order, with None for an absent one. */
static PyObject *create_results(call_context *call) {
    const int64_t row_count = get_int64(call, "row_count");
    const Py_ssize_t column_count = call->positional_count;
    const void **columns = allocate_array(call, column_count, sizeof *columns);
    for (Py_ssize_t index = 0; index < column_count && !PyErr_Occurred(); index++) {
        PyObject *column = get_positional(call, index);
        if (PyList_Check(column))
            columns[index] = import_texts(call, column, row_count);
        else if (column != Py_None)
            columns[index] = import_array(call, column, "a column").data;
    }
    nz_results *results = nullptr;
    CALL_LIBRARY(nz_results_from_columns, row_count, columns, &results);
    return wrap_results(results);
}

/* A cell of any kind has at most 8 bytes. */
static bool allocate_cells(char kind, int64_t row_count, nz_tensor *cells) {
    return CALL_LIBRARY(nz_tensor_new, kind == 'f' ? NZ_F64 : NZ_I64, 1, &row_count, cells);
}

static PyObject *export_column(call_context *call, char kind, nz_tensor *cells) {
    if (kind != 's')
        return export_tensor(call, cells);
    const char *const *texts = cells->data;
    PyObject *list = PyList_New(cells->shape[0]);
    for (int64_t row = 0; list && row < cells->shape[0]; row++)
        PyList_SetItem(list, row, decode_text(texts[row]));
    return list;
}

static PyObject *export_results(call_context *call, const nz_results *results) {
    PyObject *columns = PyDict_New();
    const char *name;
    char kind;
    for (int index = 0; (name = nz_results_column(index, &kind)); index++) {
        OWNED_TENSOR cells = {};
        if (!allocate_cells(kind, nz_results_count(results), &cells))
            break;
        nz_results_get_column(results, index, cells.data);
        set_entry(columns, name, export_column(call, kind, &cells));
    }
    return columns;
}

static PyObject *get_columns(call_context *call) {
    const nz_results *results = get_results(call);
    return results ? export_results(call, results) : nullptr;
}

#define SUMMARY_COLUMN(member)                                                                     \
    {#member, _Generic((nz_summary_row){}.member, const char *: 's', int64_t: 'i', double: 'f'),   \
     offsetof(nz_summary_row, member), sizeof(nz_summary_row){}.member}

static const struct summary_column {
    const char *name;
    char kind;
    size_t offset, size;
} summary_columns[] = {SUMMARY_COLUMN(workload),      SUMMARY_COLUMN(format),
                       SUMMARY_COLUMN(seeds),         SUMMARY_COLUMN(bits),
                       SUMMARY_COLUMN(input_bits),    SUMMARY_COLUMN(weight_bits),
                       SUMMARY_COLUMN(sqnr_db),       SUMMARY_COLUMN(sqnr_low_db),
                       SUMMARY_COLUMN(sqnr_high_db),  SUMMARY_COLUMN(worst_sqnr_db),
                       SUMMARY_COLUMN(max_abs_error), SUMMARY_COLUMN(pareto),
                       SUMMARY_COLUMN(note),          SUMMARY_COLUMN(median_row_sqnr_db),
                       SUMMARY_COLUMN(average),       {}};

static PyObject *export_summary(call_context *call, const nz_summary *summary) {
    PyObject *columns = PyDict_New();
    for (const struct summary_column *column = summary_columns; column->name; column++) {
        OWNED_TENSOR cells = {};
        if (!allocate_cells(column->kind, summary->count, &cells))
            break;
        for (int64_t row = 0; row < summary->count; row++)
            memcpy((char *)cells.data + row * column->size,
                   (const char *)&summary->rows[row] + column->offset, column->size);
        set_entry(columns, column->name, export_column(call, column->kind, &cells));
    }
    return columns;
}

static nz_selection read_selection(call_context *call) {
    nz_selection selection = {.workload = get_optional_text(call, "workload"),
                              .overall = get_flag(call, "overall"),
                              .pareto = get_flag(call, "pareto"),
                              .has_min_sqnr = get_keyword(call, "min_sqnr")};
    if (selection.has_min_sqnr)
        selection.min_sqnr = get_double(call, "min_sqnr");
    const char *cost = get_optional_text(call, "cost");
    const char *average = get_optional_text(call, "average");
    if (cost)
        CALL_LIBRARY(nz_cost_named, cost, &selection.cost);
    if (average)
        CALL_LIBRARY(nz_average_named, average, &selection.average);
    return selection;
}

static PyObject *summarize_results(call_context *call) {
    const nz_results *results = get_results(call);
    const nz_selection selection = read_selection(call);
    [[gnu::cleanup(nz_summary_free)]] nz_summary summary = {};
    if (!CALL_LIBRARY(nz_summarize, results, &selection, &summary))
        return nullptr;
    return Py_BuildValue("NN", export_summary(call, &summary), export_results(call, summary.means));
}

static PyObject *format_report(call_context *call) {
    const nz_results *results = get_results(call);
    nz_report_options options = {.selection = read_selection(call),
                                 .summary = get_flag(call, "summary")};
    const char *style = get_text(call, "style");
    CALL_LIBRARY(nz_style_named, style, &options.style);
    text_stream stream;
    FILE *out = open_text_stream(&stream);
    CALL_LIBRARY(nz_print_report, out, results, &options);
    return close_text_stream(&stream);
}

binding_function result_functions[] = {BINDING_FUNCTION(load_results),
                                       BINDING_FUNCTION(list_column_kinds),
                                       BINDING_FUNCTION(create_results),
                                       BINDING_FUNCTION(get_columns),
                                       BINDING_FUNCTION(summarize_results),
                                       BINDING_FUNCTION(format_report),
                                       {}};
