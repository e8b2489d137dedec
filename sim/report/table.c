#include "report/table.h"

#include "base/unicode.h"
#include "sweep/messages.h"

#include <math.h>
#include <string.h>

constexpr int MAX_COLUMN_WIDTH = 100; /* a longer cell does not widen its column */

const char *nz_get_cell_text(nz_cell *cell) {
    if (!cell->text && !isnan(cell->value))
        snprintf(cell->digits, sizeof cell->digits, cell->format, cell->value);
    return cell->text ? cell->text : cell->digits;
}

static int get_escaped_width(const char *text) {
    int width = 0;
    for (char escaped[256]; *text; width += nz_get_display_width(escaped))
        text += nz_escape_text(text, escaped, sizeof escaped);
    return width;
}

nz_table_row nz_measure_table(const nz_table *table, int widths[NZ_TABLE_COLUMN_COUNT]) {
    nz_table_row row = {};
    for (int64_t index = table->row_count - 1; index >= 0; index--) {
        row = table->format_row(table->context, index);
        for (int i = 0; i < NZ_TABLE_COLUMN_COUNT; i++) {
            const char *text = nz_get_cell_text(&row.cells[i]);
            const int width = row.cells[i].text ? get_escaped_width(text) : (int)strlen(text);
            if (*text && !widths[i])
                widths[i] = get_escaped_width(row.cells[i].heading);
            if (width <= MAX_COLUMN_WIDTH)
                widths[i] = NZ_MAX(widths[i], width);
        }
    }
    return row;
}

static void print_row(FILE *out, nz_table_row *row, const int *widths, bool is_heading) {
    int pending_spaces = 0; /* printed only before text, to avoid trailing spaces */
    for (int i = 0; i < NZ_TABLE_COLUMN_COUNT; i++) {
        if (!widths[i])
            continue;
        nz_cell *cell = &row->cells[i];
        const char *text = is_heading ? cell->heading : nz_get_cell_text(cell);
        const int width = cell->text || is_heading ? get_escaped_width(text) : (int)strlen(text);
        const int padding = NZ_MAX(widths[i] - width, 0);
        pending_spaces += cell->text ? 0 : padding;
        if (*text) {
            fprintf(out, "%*s%s", pending_spaces, "", cell->text ? "" : text);
            nz_print_escaped(out, cell->text ? text : "");
            pending_spaces = 0;
        }
        pending_spaces += 2 + (cell->text ? padding : 0);
    }
    fputc('\n', out);
}

void nz_print_aligned(FILE *out, const nz_table *table) {
    int widths[NZ_TABLE_COLUMN_COUNT] = {};
    nz_table_row row = nz_measure_table(table, widths);
    print_row(out, &row, widths, true);
    for (int64_t index = 0; index < table->row_count; index++) {
        row = table->format_row(table->context, index);
        print_row(out, &row, widths, false);
    }
}
