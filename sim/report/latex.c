#include "base/error.h"
#include "numzoo/text.h"
#include "report/table.h"

#include <ctype.h>
#include <string.h>

constexpr int NOTE_COLUMN = NZ_TABLE_COLUMN_COUNT - 1;

/* Braces stop LaTeX from parsing `[` or `*` as an argument of the preceding row terminator.
 * print_text also uses them to break ligatures such as `--`. */
static const char *const escapes[128] = {['\\'] = "\\textbackslash{}",
                                         ['{'] = "\\{",
                                         ['}'] = "\\}",
                                         ['$'] = "\\$",
                                         ['&'] = "\\&",
                                         ['#'] = "\\#",
                                         ['%'] = "\\%",
                                         ['_'] = "\\_",
                                         ['^'] = "\\textasciicircum{}",
                                         ['~'] = "\\textasciitilde{}",
                                         ['<'] = "\\textless{}",
                                         ['>'] = "\\textgreater{}",
                                         ['|'] = "\\textbar{}",
                                         ['`'] = "\\textasciigrave{}",
                                         ['\''] = "\\textquotesingle{}",
                                         ['"'] = "\\texttt{\\char34}",
                                         ['['] = "{[}",
                                         ['*'] = "{*}",
                                         ['('] = "{(}"};

static void print_text(FILE *out, const char *text, bool breakable) {
    for (char escaped[256], previous = '\0'; *text;) {
        text += nz_escape_text(text, escaped, sizeof escaped);
        for (const char *c = escaped; *c; previous = *c++)
            if (isascii(*c) && escapes[(int)*c])
                fputs(escapes[(int)*c], out);
            else if (breakable && strchr(",:.", *c))
                fprintf(out, "%c\\allowbreak{}", *c);
            else
                fprintf(out, "%s%c", strchr("-,", *c) && previous == *c ? "{}" : "", *c);
    }
}

/* A long name wraps, so that it and five columns of numbers fit a plain article's page. */
static void print_name(FILE *out, const char *name) {
    char line[25];
    bool wraps = name[nz_escape_text(name, line, sizeof line)] != '\0';
    fputs(wraps ? "\\parbox[t]{0.34\\linewidth}{\\raggedright\\hangindent=1em\\strut{}" : "", out);
    print_text(out, name, wraps);
    fputs(wraps ? "\\strut}" : "", out);
}

static void print_number(FILE *out, const char *text) {
    const char *infinity = strstr(text, "inf"), *exponent = strchr(text, 'e');
    if (infinity)
        fprintf(out, "$%.*s\\infty$", (int)(infinity - text), text);
    else if (exponent)
        fprintf(out, "$%.*s\\times10^{%s%s}$", (int)(exponent - text), text,
                exponent[1] == '-' ? "-" : "", exponent + 2 + (exponent[2] == '0'));
    else if (*text)
        fprintf(out, "$%s$", text);
}

static void print_heading(FILE *out, const char *heading, bool takes_two_lines) {
    static const char plus_minus[] = "±";
    const char *space = strchr(heading, ' ');
    if (takes_two_lines && space) {
        fprintf(out, "\\shortstack[r]{%.*s\\\\%s}", (int)(space - heading), heading, space + 1);
        return;
    }
    bool signed_heading = strncmp(heading, plus_minus, strlen(plus_minus)) == 0;
    fputs(signed_heading ? "$\\pm$" : "", out);
    print_text(out, heading + (signed_heading ? strlen(plus_minus) : 0), false);
}

static void print_row(FILE *out, nz_table_row *row, const int *widths, bool is_heading) {
    bool has_three_words = false;
    for (int i = 0; is_heading && i < NOTE_COLUMN; i++)
        has_three_words |=
            widths[i] && strchr(row->cells[i].heading, ' ') != strrchr(row->cells[i].heading, ' ');
    const char *separator = "";
    for (int i = 0; i < NOTE_COLUMN; i++) {
        nz_cell *cell = &row->cells[i];
        if (!widths[i])
            continue;
        fputs(separator, out);
        separator = " & ";
        if (is_heading)
            print_heading(out, cell->heading, has_three_words);
        else if (cell->text)
            print_name(out, cell->text);
        else
            print_number(out, nz_get_cell_text(cell));
    }
    fputs(" \\\\\n", out);
}

/* Whether two rows exist, and have the same text in `column`. */
static bool has_equal_cells(const nz_table *table, int column, int64_t index, int64_t next_index) {
    if (index < 0 || next_index >= table->row_count)
        return false;
    nz_table_row row = table->format_row(table->context, index);
    nz_table_row next = table->format_row(table->context, next_index);
    return strcmp(nz_get_cell_text(&row.cells[column]), nz_get_cell_text(&next.cells[column])) == 0;
}

/* Consecutive rows that have the same note share it. Each adds its text cells, less a first cell
 * that repeats. */
static void print_note(FILE *out, const nz_table *table, int64_t index, const int *widths,
                       int column_count) {
    const nz_table_row row = table->format_row(table->context, index);
    if (!*row.cells[NOTE_COLUMN].text)
        return;
    const bool continues = has_equal_cells(table, NOTE_COLUMN, index - 1, index);
    if (!continues)
        fprintf(out,
                "\\multicolumn{%d}{l}{\\parbox[t]{0.7\\linewidth}{\\footnotesize"
                "\\raggedright\\strut\\textit{",
                column_count);
    const char *separator = continues ? "; " : "";
    for (int i = continues && has_equal_cells(table, 0, index - 1, index); i < NOTE_COLUMN; i++)
        if (widths[i] && row.cells[i].text) {
            fputs(separator, out);
            separator = ", ";
            print_text(out, row.cells[i].text, true);
        }
    if (!has_equal_cells(table, NOTE_COLUMN, index, index + 1)) {
        fputs("}: ", out);
        print_text(out, row.cells[NOTE_COLUMN].text, false);
        fputs("\\strut}} \\\\\n", out);
    }
}

void nz_print_latex(FILE *out, const nz_table *table) {
    int widths[NZ_TABLE_COLUMN_COUNT] = {}, column_count = 0;
    nz_table_row row = nz_measure_table(table, widths);
    char alignments[NZ_TABLE_COLUMN_COUNT] = "l";
    for (int i = 0; i < NOTE_COLUMN; i++)
        if (widths[i])
            alignments[column_count++] = row.cells[i].text ? 'l' : 'r';
    fprintf(out, "%% Needs \\usepackage{booktabs}.\n\\begin{tabular}{%s}\n\\toprule\n", alignments);
    print_row(out, &row, widths, true);
    for (int64_t index = 0; index < table->row_count; index++) {
        /* A midrule precedes each run of rows that share their first cell. */
        if (index == 0 || (!has_equal_cells(table, 0, index - 1, index) &&
                           has_equal_cells(table, 0, index, index + 1)))
            fputs("\\midrule\n", out);
        row = table->format_row(table->context, index);
        print_row(out, &row, widths, false);
    }
    fputs("\\bottomrule\n", out);
    for (int64_t index = 0; index < table->row_count; index++)
        print_note(out, table, index, widths, column_count);
    fputs("\\end{tabular}\n", out);
}
