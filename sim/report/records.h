/* Machine-readable output: CSV and JSON, with numbers that round-trip exactly. */
#ifndef NZ_REPORT_RECORDS_H
#define NZ_REPORT_RECORDS_H

#include "report/summary.h"

/* An array of structs of any one type, and their columns, of which the first is the workload. */
typedef struct {
    const void *rows;
    size_t row_size;
    int64_t count;
    const nz_column *columns;
    int column_count;
    const char *workload; /* a name or glob that selects rows, or nullptr for all */
} nz_records;

/* `style` is NZ_AS_CSV or NZ_AS_JSON. */
nz_status nz_print_records(FILE *out, nz_style style, const nz_records *records, nz_error *error);

#endif
