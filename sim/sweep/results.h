/* The results table in memory, and the list of its columns. */
#ifndef NZ_SWEEP_RESULTS_H
#define NZ_SWEEP_RESULTS_H

#include "numzoo/sweep.h"
#include "sweep/arena.h"

/* The roles that take a format, in the order of nz_roles. */
enum { NZ_INPUT, NZ_WEIGHT, NZ_BIAS, NZ_OUTPUT, NZ_ROLES };

constexpr int NZ_MAX_POINT_COUNT = 1000000;

/* Two points with the same hashes and seed have the same numbers. */
typedef struct {
    int64_t row, job; /* in the complete grid, of which a shard has only a part */
    int64_t workload_hash, format_hash;
} nz_identity;

/* What a run or a merge knows of a point so far. It is not stored. */
typedef struct {
    bool is_finished, has_output;
    const char *file;          /* that holds the point; nullptr for the journal */
    int64_t output, reference; /* rows of that file, or offsets in the journal */
} nz_point_state;

/* In a table, a row's text is never nullptr. */
typedef struct {
    const char *workload, *op, *format, *device;
    int64_t seed;
    nz_point point;
    const char *error; /* why the point failed; else empty */
    nz_identity identity;
    nz_point_state state;
} nz_row;

/* The root attributes of a results file. */
typedef struct {
    const char *name, *experiment, *input_hashes, *machine;
    int64_t shard, shards; /* 0 unless the results are a shard */
    int64_t points, jobs;  /* of the complete grid */
    int64_t grid_hash;     /* of every point's identity */
} nz_provenance;

struct nz_results {
    nz_arena arena; /* holds the rows and all text */
    nz_row *rows;
    int64_t count;
    nz_provenance provenance;
};

typedef enum { NZ_TEXT_COLUMN, NZ_INTEGER_COLUMN, NZ_REAL_COLUMN } nz_column_kind;

typedef struct {
    const char *name;
    nz_column_kind kind; /* const char *, int64_t or double */
    size_t offset;       /* in the struct of a row */
    bool is_required;    /* in every results file */
    int first_version;   /* of the schema, if that is not the initial one */
} nz_column;

/* The columns that users see, and after them those that only resuming and merging need. */
extern const nz_column nz_columns[];
extern const int nz_column_count, nz_stored_column_count;

static inline void *nz_get_cell(const void *row, const nz_column *column) {
    return (char *)row + column->offset;
}

static inline bool nz_has_failed(const nz_row *row) {
    return *row->error;
}

/* Sets the message to the row's names and its reason. Returns `status`. */
nz_status nz_report_failure(const nz_row *row, nz_status status, nz_error *error);

/* A total order on the points' hashes and seeds. */
int nz_compare_identities(const nz_row *a, const nz_row *b);

/* A row of empty text, zero integers and NaN. */
nz_row nz_make_blank_row(void);

/* A table of blank rows. */
nz_status nz_results_new(int64_t count, nz_results **results, nz_error *error);

/* For NZ_SCOPED. */
void nz_results_cleanup(nz_results **results);

/* Replaces `*text`, which may be nullptr for "", with a copy that `results` owns. */
nz_status nz_results_own_text(nz_results *results, const char **text, nz_error *error);

/* Copies `row`, with its text, over the row `index`. */
nz_status nz_results_put(nz_results *results, int64_t index, nz_row row, nz_error *error);

/* The inverse of nz_results_get_column, for any stored column. It copies the text. */
nz_status nz_results_set_column(nz_results *results, int index, const void *cells, nz_error *error);

#endif
