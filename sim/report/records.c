#include "report/records.h"

#include "base/memory.h"
#include "base/unicode.h"
#include "sweep/messages.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

/* CSV has no escapes, so control characters are data, unless they would reach a terminal. */
static void print_csv_text(FILE *out, const char *text, bool is_terminal) {
    /* A spreadsheet would run text that starts like a formula; the apostrophe keeps it text. */
    char first = text[strspn(text, " \t\r\n")];
    bool formula = first && strchr("=+-@", first), quoted = strpbrk(text, ",;\"\t\r\n") != nullptr;
    fprintf(out, "%s%s", quoted ? "\"" : "", formula ? "'" : "");
    while (*text) {
        char chunk[256];
        text += is_terminal ? nz_escape_text(text, chunk, sizeof chunk)
                            : (size_t)snprintf(chunk, sizeof chunk, "%.255s", text);
        for (const char *c = chunk; *c; c++) {
            if (*c == '"')
                fputc('"', out);
            fputc(*c, out);
        }
    }
    fputs(quoted ? "\"" : "", out);
}

static void print_csv_row(FILE *out, const nz_records *records, const void *row, bool is_terminal) {
    for (int i = 0; i < records->column_count; i++) {
        const void *cell = nz_get_cell(row, &records->columns[i]);
        if (records->columns[i].kind == NZ_TEXT_COLUMN)
            print_csv_text(out, *(const char *const *)cell, is_terminal);
        else if (records->columns[i].kind == NZ_INTEGER_COLUMN)
            fprintf(out, "%" PRId64, *(const int64_t *)cell);
        else
            fputs(nz_number_to_text(*(const double *)cell).chars, out);
        fputc(i + 1 < records->column_count ? ',' : '\n', out);
    }
}

/* Returns nullptr for text that is not UTF-8. JSON has no infinity, so it becomes a string that
 * Python and JavaScript parse as one. */
static json_t *make_json_cell(nz_column_kind kind, const void *cell) {
    if (kind == NZ_TEXT_COLUMN)
        return json_string(*(const char *const *)cell);
    if (kind == NZ_INTEGER_COLUMN)
        return json_integer(*(const int64_t *)cell);
    double value = *(const double *)cell;
    return isnan(value)   ? json_null()
           : isinf(value) ? json_string(value > 0 ? "Infinity" : "-Infinity")
                          : json_real(value);
}

static nz_status print_json_row(FILE *out, const nz_records *records, const void *row,
                                bool is_first, nz_error *error) {
    json_auto_t *object = json_object();
    for (const nz_column *column = records->columns;
         column < records->columns + records->column_count; column++)
        if (json_object_set_new(object, column->name,
                                make_json_cell(column->kind, nz_get_cell(row, column))))
            return nz_bad_input(error, "its %s is not UTF-8, as JSON needs", column->name);
    NZ_SCOPED(nz_malloc_cleanup) char *line = json_dumps(object, 0);
    if (!line)
        return nz_out_of_memory(error);
    fputs(is_first ? "\n" : ",\n", out);
    nz_print_escaped(out, line); /* its escapes are JSON's too */
    return NZ_OK;
}

nz_status nz_print_records(FILE *out, nz_style style, const nz_records *records, nz_error *error) {
    const bool is_csv = style == NZ_AS_CSV, is_terminal = isatty(fileno(out));
    for (int i = 0; is_csv && i < records->column_count; i++)
        fprintf(out, "%s%c", records->columns[i].name, i + 1 < records->column_count ? ',' : '\n');
    fputs(is_csv ? "" : "[", out);
    for (int64_t i = 0, printed_count = 0; i < records->count; i++) {
        const void *row = (const char *)records->rows + (size_t)i * records->row_size;
        if (!nz_matches_workload(records->workload,
                                 *(const char **)nz_get_cell(row, records->columns)))
            continue;
        if (is_csv)
            print_csv_row(out, records, row, is_terminal);
        else
            NZ_TRY(
                nz_add_error_context(print_json_row(out, records, row, printed_count++ == 0, error),
                                     error, "row %" PRId64, i));
    }
    fputs(is_csv ? "" : "\n]\n", out);
    return NZ_OK;
}
