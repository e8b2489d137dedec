#include "sweep/results_file.h"

#include "base/memory.h"
#include "base/scope.h"
#include "base/threads.h"
#include "numzoo/report.h"
#include "tensor/hdf5_file.h"

#include <inttypes.h>
#include <sys/utsname.h>
#include <unistd.h>

constexpr int SCHEMA_VERSION = 2;
constexpr int MAX_ROW_COUNT = 100000000;

/* clang-format off */
#define ATTRIBUTE(kind, field) {#field, NZ_##kind##_COLUMN, .offset = offsetof(nz_provenance, field)}
/* clang-format on */
static const nz_column attributes[] = {
    ATTRIBUTE(TEXT, name),      ATTRIBUTE(TEXT, experiment), ATTRIBUTE(TEXT, input_hashes),
    ATTRIBUTE(TEXT, machine),   ATTRIBUTE(INTEGER, shard),   ATTRIBUTE(INTEGER, shards),
    ATTRIBUTE(INTEGER, points), ATTRIBUTE(INTEGER, jobs),    ATTRIBUTE(INTEGER, grid_hash)};

nz_status nz_describe_machine(nz_arena *arena, const char **machine, nz_error *error) {
    struct utsname system = {};
    const char *variant;
    char line[256], processor[256] = "";
    FILE *cpus = fopen("/proc/cpuinfo", "re");
    while (cpus && !*processor && fgets(line, sizeof line, cpus))
        sscanf(line, "model name : %255[^\n]", processor);
    if (cpus)
        fclose(cpus);
    uname(&system);
    (void)nz_cpu_variant(&variant, nullptr);
    return nz_arena_print(arena, machine, error, "%s%s%s %s, %s, %d threads", processor,
                          *processor ? ", " : "", system.sysname, system.machine, variant,
                          nz_get_thread_count());
}

static nz_status open_results(const char *path, hid_t *file, nz_error *error) {
    const nz_path journal = nz_get_journal_path(path);
    if (access(path, F_OK) != 0 && access(journal.chars, F_OK) == 0)
        return nz_bad_input(error,
                            "%s is not written yet: its run is still going, or was stopped. The "
                            "same command resumes it from %s",
                            path, journal.chars);
    return nz_h5_open(path, "results", "numzoo sweep", SCHEMA_VERSION, file, error);
}

static nz_path make_column_name(int index) {
    return nz_format_path("%s/%s", index < nz_column_count ? "results" : "identities",
                          nz_columns[index].name);
}

static nz_path make_tensor_name(int64_t row, bool is_reference) {
    return nz_format_path("%s/%" PRId64, is_reference ? "references" : "outputs", row);
}

static hid_t create_memory_type(const nz_column *column) {
    return column->kind == NZ_TEXT_COLUMN
               ? nz_h5_text_type()
               : H5Tcopy(column->kind == NZ_REAL_COLUMN ? H5T_NATIVE_DOUBLE : H5T_NATIVE_INT64);
}

/* Readers then list the members in the order in which they were made. */
static bool create_group(hid_t file, const char *name) {
    NZ_HID properties = H5Pcreate(H5P_GROUP_CREATE);
    H5Pset_link_creation_order(properties, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED);
    NZ_HID group = H5Gcreate2(file, name, H5P_DEFAULT, properties, H5P_DEFAULT);
    return group >= 0;
}

static bool write_attributes_and_columns(hid_t file, const nz_results *results, void *cells) {
    bool written = create_group(file, "results") && create_group(file, "identities");
    for (int i = 0; written && i < NZ_COUNT(attributes); i++) {
        NZ_HID type = create_memory_type(&attributes[i]);
        written = nz_h5_set(file, attributes[i].name, type,
                            nz_get_cell(&results->provenance, &attributes[i]));
    }
    for (int i = 0; written && i < nz_stored_column_count; i++) {
        NZ_HID type = create_memory_type(&nz_columns[i]);
        nz_results_get_column(results, i, cells);
        written = nz_h5_write(file, make_column_name(i).chars, type, 1, &results->count, cells);
    }
    return written;
}

/* Where saved outputs are read from. */
typedef struct {
    const nz_journal *journal;
    const char *path; /* of the results file that was read last */
    hid_t file;
} output_source;

static void close_source(output_source *source) {
    nz_h5_release(&source->file);
}

static nz_status copy_saved_tensor(output_source *source, const nz_point_state *state, int64_t row,
                                   bool is_reference, nz_h5_writer *writer, nz_error *error) {
    int64_t position = is_reference ? state->reference : state->output;
    NZ_SCOPED(nz_tensor_free) nz_tensor tensor = {};
    if (state->file) {
        if (source->path != state->file) {
            close_source(source);
            NZ_TRY(open_results(source->path = state->file, &source->file, error));
        }
        NZ_TRY(nz_add_error_context(
            nz_h5_read_tensor(source->file, make_tensor_name(position, is_reference).chars, &tensor,
                              error),
            error, "%s", state->file));
    } else {
        nz_record record;
        if (!nz_journal_read(source->journal, &position, &record))
            return nz_failed(error, "%s changed while it was in use", source->journal->path.chars);
        tensor = is_reference ? record.reference : record.output;
    }
    return nz_h5_check_written(
        writer,
        nz_h5_write_tensor(writer->file, make_tensor_name(row, is_reference).chars, &tensor),
        error);
}

/* The rows of one job link to one copy of their reference. */
static nz_status copy_outputs(const nz_results *results, const nz_journal *journal,
                              nz_h5_writer *writer, nz_error *error) {
    const hid_t file = writer->file;
    NZ_TRY(nz_h5_check_written(
        writer, create_group(file, "outputs") && create_group(file, "references"), error));
    NZ_SCOPED(close_source) output_source source = {.journal = journal};
    NZ_SCOPED(nz_arena_free) nz_arena arena = {};
    int64_t *reference_rows; /* for each job, 1 + the row that stores its reference, or 0 */
    NZ_TRY(NZ_ALLOCATE(&arena, reference_rows, results->provenance.jobs, error));
    for (int64_t i = 0; i < results->count; i++) {
        const nz_row *row = &results->rows[i];
        if (!row->state.has_output)
            continue;
        NZ_TRY(copy_saved_tensor(&source, &row->state, i, false, writer, error));
        int64_t *reference_row = &reference_rows[row->identity.job];
        if (*reference_row) {
            herr_t linked =
                H5Lcreate_hard(file, make_tensor_name(*reference_row - 1, true).chars, file,
                               make_tensor_name(i, true).chars, H5P_DEFAULT, H5P_DEFAULT);
            NZ_TRY(nz_h5_check_written(writer, linked >= 0, error));
        } else {
            NZ_TRY(copy_saved_tensor(&source, &row->state, i, true, writer, error));
            *reference_row = i + 1;
        }
    }
    return NZ_OK;
}

nz_status nz_results_write(const char *path, const nz_results *results, bool save_outputs,
                           const nz_journal *journal, nz_error *error) {
    NZ_SCOPED(nz_arena_free) nz_arena arena = {};
    int64_t *cells;
    NZ_TRY(NZ_ALLOCATE(&arena, cells, results->count, error));
    NZ_SCOPED(nz_h5_discard) nz_h5_writer writer = {.output.is_exclusive_writer = true};
    NZ_TRY(nz_h5_begin(path, SCHEMA_VERSION, &writer, error));
    for (int64_t i = 0; i < results->count; i++)
        save_outputs |= results->rows[i].state.has_output;
    if (save_outputs)
        NZ_TRY(copy_outputs(results, journal, &writer, error));
    NZ_TRY(nz_h5_check_written(&writer, write_attributes_and_columns(writer.file, results, cells),
                               error));
    return nz_h5_commit(&writer, error);
}

/* Negative unless the dataset has one axis. */
static int64_t get_dataset_length(hid_t dataset) {
    NZ_HID space = H5Dget_space(dataset);
    return H5Sget_simple_extent_ndims(space) == 1 ? H5Sget_simple_extent_npoints(space) : -1;
}

static nz_status read_column(hid_t file, int index, void **cells, nz_results *results,
                             nz_error *error) {
    const nz_column *column = &nz_columns[index];
    const bool is_text = column->kind == NZ_TEXT_COLUMN;
    NZ_HID dataset = 0;
    NZ_TRY(nz_h5_open_dataset(file, make_column_name(index).chars, &dataset, error));
    NZ_HID stored = H5Dget_type(dataset);
    NZ_HID type = is_text ? nz_h5_text_type_like(stored) : create_memory_type(column);
    if (get_dataset_length(dataset) != results->count ||
        H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, cells) < 0)
        return nz_bad_input(
            error, "column '%s' has the wrong type or length; expected %" PRId64 " %s",
            column->name, results->count, is_text ? "variable-length strings" : "numbers");
    nz_status status = nz_results_set_column(results, index, cells, error);
    for (int64_t row = 0; is_text && row < results->count; row++)
        H5free_memory(cells[row]);
    return status;
}

/* An optional column that the file lacks stays blank. */
static nz_status read_columns(hid_t file, bool for_resume, nz_results **results, nz_error *error) {
    NZ_HID first = 0;
    NZ_TRY(nz_h5_open_dataset(file, make_column_name(0).chars, &first, error));
    int64_t count = NZ_MAX(get_dataset_length(first), 0), version = SCHEMA_VERSION;
    nz_h5_get(file, "schema_version", H5T_NATIVE_INT64, &version);
    if (count > MAX_ROW_COUNT)
        return nz_bad_input(error, "%" PRId64 " rows; expected at most %d", count, MAX_ROW_COUNT);
    NZ_SCOPED(nz_arena_free) nz_arena arena = {};
    void **cells;
    NZ_TRY(NZ_ALLOCATE(&arena, cells, count, error));
    NZ_TRY(nz_results_new(count, results, error));
    for (int i = 0; i < (for_resume ? nz_stored_column_count : nz_column_count); i++) {
        const nz_column *column = &nz_columns[i];
        const bool is_required =
            for_resume ? version >= column->first_version : column->is_required;
        if (is_required || H5Lexists(file, make_column_name(i).chars, H5P_DEFAULT) != 0)
            NZ_TRY(read_column(file, i, cells, *results, error));
    }
    return NZ_OK;
}

/* An attribute that the file lacks stays 0 or nullptr. */
static nz_status read_attributes(hid_t file, nz_results *results, nz_error *error) {
    for (int i = 0; i < NZ_COUNT(attributes); i++) {
        void *value = nz_get_cell(&results->provenance, &attributes[i]);
        NZ_SCOPED(nz_malloc_cleanup) char *text = nullptr;
        if (attributes[i].kind == NZ_INTEGER_COLUMN)
            nz_h5_get(file, attributes[i].name, H5T_NATIVE_INT64, value);
        else if (nz_h5_get_text(file, attributes[i].name, &text))
            NZ_TRY(nz_arena_print(&results->arena, value, error, "%s", text));
    }
    return NZ_OK;
}

nz_status nz_read_results_file(const char *path, bool for_resume, nz_results **results,
                               nz_error *error) {
    NZ_HID file = 0;
    NZ_SCOPED(nz_results_cleanup) nz_results *loaded = nullptr;
    NZ_TRY(open_results(path, &file, error));
    NZ_TRY(nz_add_error_context(read_columns(file, for_resume, &loaded, error), error, "%s", path));
    NZ_TRY(read_attributes(file, loaded, error));
    const bool has_outputs = H5Lexists(file, "outputs", H5P_DEFAULT) > 0;
    for (int64_t i = 0; for_resume && i < loaded->count; i++) {
        const bool has_output =
            has_outputs && H5Lexists(file, make_tensor_name(i, false).chars, H5P_DEFAULT) > 0 &&
            H5Lexists(file, make_tensor_name(i, true).chars, H5P_DEFAULT) > 0;
        loaded->rows[i].state =
            (nz_point_state){!nz_has_failed(&loaded->rows[i]), has_output, path, i, i};
    }
    *results = loaded;
    loaded = nullptr;
    return NZ_OK;
}

nz_status nz_results_load(const char *path, nz_results **results, nz_error *error) {
    NZ_ENTRY_SCOPE;
    return nz_read_results_file(path, false, results, error);
}
