/* One thread's state in a contraction, and the steps that the algorithms have in common. */
#ifndef NZ_CPU_GEMM_WORKER_H
#define NZ_CPU_GEMM_WORKER_H

#include "cpu/gemm/kernels.h"
#include "cpu/gemm/words.h"

/* The maximum numbers of rows, columns and terms in a tile. */
typedef struct {
    int vectors[2], terms;
} nz_tile_shape;

typedef struct nz_tiled_algorithm nz_tiled_algorithm;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): there is one for each thread */
typedef struct {
    alignas(64) double results[NZ_MAX_OFFSETS]; /* a row that is not contiguous in the output */
    const nz_contraction *c;
    const nz_contraction_plan *plan;
    const nz_panel_kernels *panel_loops;
    const nz_sum_kernels *sum_loops;
    int64_t term_count;
    char *workspace; /* the algorithm's scratch memory, kept across this worker's tasks */

    /* The current tile. */
    const nz_tiled_algorithm *algorithm;
    const void *context; /* the algorithm's */
    nz_tile_shape shape;
    int64_t batch_item;
    nz_position origin; /* of the batch item */
    nz_offsets vectors[2], terms[2], factor_at[2], out_at[2], bias_at[2];
    nz_bit_range bit_ranges[2][NZ_MAX_OFFSETS];
    double factors[2][NZ_MAX_OFFSETS];

    /* The current panels, as the algorithm prepared them. */
    nz_words packed[2][3];
    nz_matrix matrices[2];
    nz_slices slices[2];

    double bias[NZ_MAX_OFFSETS]; /* zeros, if there is none */
    double gathered[2][NZ_MAX_OFFSETS];

    /* The terms of the output being recomputed, up to `recompute_capacity` at a time. */
    double *recompute_terms[2];
    int recompute_capacity;
    int64_t buffered_offset[2]; /* the offset of the vector that is buffered completely, or -1 */

    /* The tile's unresolved outputs: a bit for each row of each column. */
    bool any_unresolved;
    uint64_t unresolved[NZ_MAX_OFFSETS][NZ_MAX_OFFSETS / 64];
} nz_worker;

typedef struct {
    const nz_contraction *c;
    const nz_contraction_plan *plan;
    int64_t workspace; /* bytes for each worker */
    int64_t tasks;     /* `run` is called once with each number below this */
    void (*run)(nz_worker *worker, int64_t task, void *context);
    void *context;
} nz_tasks;

nz_status nz_run_tasks(const nz_tasks *tasks, nz_error *error);

/* Selects a batch item, and at most `max_count` terms from `start`. */
void nz_seek_batch_item(nz_worker *worker, int64_t item);
void nz_seek_terms(nz_worker *worker, int64_t start, int max_count);
nz_panel nz_get_current_panel(const nz_worker *worker, int side);

/* The current panel as a binary64 or binary32 matrix: in place if possible, and otherwise copied to
 * `workspace`. */
nz_matrix nz_get_current_matrix(const nz_worker *worker, int side, bool is_f64, void *workspace);

/* Computes one output exactly, for any values. Both change the worker's current terms. */
double nz_recompute_exact(nz_worker *worker, const nz_position *at);
double nz_recompute_kulisch(nz_worker *worker, const nz_position *at);

nz_status nz_run_direct(const nz_contraction *c, const nz_contraction_plan *plan, nz_error *error);

/* An algorithm that works tile by tile, and within a tile on one range of terms at a time. */
struct nz_tiled_algorithm {
    nz_tile_shape max_shape;
    int value_size;              /* in a panel buffer */
    int panel_count, tile_count; /* the buffers that it needs */
    /* Prepares a side's current panel. It is nullptr if `multiply` reads the operands itself, in
     * one call for each tile. */
    void (*prepare)(nz_worker *worker, int side);
    /* With the last range of terms, it passes each row to nz_finish_tile_row. */
    void (*multiply)(nz_worker *worker, bool is_first, bool is_last);
};
extern const nz_tiled_algorithm nz_int16_algorithm, nz_sgemm_algorithm, nz_dgemm_algorithm,
    nz_ozaki_algorithm;

nz_status nz_run_tiled(const nz_contraction *c, const nz_contraction_plan *plan,
                       const nz_tiled_algorithm *algorithm, const void *context, nz_error *error);

/* A panel buffer holds either side's panel in either orientation, with padding. A tile buffer holds
 * one binary64 number for each output, and the next one follows it. */
void *nz_get_panel_buffer(const nz_worker *worker, int index);
double *nz_get_tile_buffer(const nz_worker *worker, int index);

/* Scales a row's sums, adds the bias and stores it. Sums that are NaN or ambiguous are marked as
 * unresolved, unless the algorithm is NZ_ALGORITHM_BLAS. */
void nz_finish_tile_row(nz_worker *worker, int row, const nz_sums *sums);
void nz_recompute_unresolved_outputs(nz_worker *worker);

#endif
