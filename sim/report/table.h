/* Tables for people to read, as aligned text or LaTeX. Rows are formatted on demand. */
#ifndef NZ_REPORT_TABLE_H
#define NZ_REPORT_TABLE_H

#include <stdint.h>
#include <stdio.h>

constexpr int NZ_TABLE_COLUMN_COUNT = 13;

typedef struct {
    const char *heading;
    const char *text;   /* not yet escaped; nullptr for a number, which is aligned right */
    const char *format; /* printf's, for `value` */
    double value;       /* NaN leaves the cell empty */
    char digits[64];    /* the buffer of nz_get_cell_text */
} nz_cell;

/* The last cell is the row's note. */
typedef struct {
    nz_cell cells[NZ_TABLE_COLUMN_COUNT];
} nz_table_row;

/* A column whose cells are all empty is left out. */
typedef struct {
    int64_t row_count;
    nz_table_row (*format_row)(const void *context, int64_t index);
    const void *context;
} nz_table;

const char *nz_get_cell_text(nz_cell *cell);

/* Fills a zeroed array with each column's display width, or 0 if it is left out. Returns the first
 * row. */
nz_table_row nz_measure_table(const nz_table *table, int widths[NZ_TABLE_COLUMN_COUNT]);

void nz_print_aligned(FILE *out, const nz_table *table);

/* A booktabs `tabular`. The notes go below it, each after the names in its row. */
void nz_print_latex(FILE *out, const nz_table *table);

#endif
