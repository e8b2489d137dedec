/* Tiles the output for the GEMM algorithms. */
#include "cpu/gemm/worker.h"

#include "base/scope.h"
#include "base/threads.h"

constexpr int MAX_REPACKED_ROWS = 128;

typedef struct {
    const nz_tiled_algorithm *algorithm;
    const void *context;
    nz_tile_shape shape;
    int64_t vectors[2], tiles[2];
} tiling;

/* The tile buffers come first. Every buffer starts a cache line. */
static int64_t get_panel_offset(const nz_tiled_algorithm *algorithm, nz_tile_shape shape,
                                int index) {
    const int64_t rows = shape.vectors[NZ_A], columns = shape.vectors[NZ_B];
    const int64_t capacity =
        (NZ_MAX(rows, columns) + 3 * NZ_COLUMN_GROUP) * (shape.terms + 6 * NZ_COLUMN_GROUP);
    return algorithm->tile_count * rows * columns * (int64_t)sizeof(double) +
           index * nz_ceil_div(capacity * algorithm->value_size, 64) * 64;
}

void *nz_get_panel_buffer(const nz_worker *worker, int index) {
    return worker->workspace + get_panel_offset(worker->algorithm, worker->shape, index);
}

double *nz_get_tile_buffer(const nz_worker *worker, int index) {
    return (double *)worker->workspace +
           (int64_t)index * worker->shape.vectors[NZ_A] * worker->shape.vectors[NZ_B];
}

static void seek_vectors(nz_worker *worker, int side, int64_t first, int64_t vectors) {
    const nz_contraction *c = worker->c;
    int max_count = worker->shape.vectors[side];
    nz_offsets_seek(&worker->vectors[side], first, max_count);
    nz_offsets_seek(&worker->out_at[side], first, max_count);
    if (c->factors[side])
        nz_offsets_seek(&worker->factor_at[side], first, max_count);
    if (c->bias.data)
        nz_offsets_seek(&worker->bias_at[side], first, max_count);
    const float *factors =
        c->factors[side] ? c->factors[side] + worker->origin.in[NZ_A_FACTOR + side] : nullptr;
    const bool is_integer = worker->algorithm == &nz_int16_algorithm;
    const nz_bit_range *ranges = worker->plan->vector_ranges[side];
    for (int i = 0; i < worker->vectors[side].count; i++) {
        const nz_bit_range bit_range = ranges ? ranges[worker->batch_item * vectors + first + i]
                                              : worker->plan->operand_ranges[side];
        worker->bit_ranges[side][i] = bit_range;
        worker->factors[side][i] = (factors ? (double)factors[worker->factor_at[side].at[i]] : 1) *
                                   (is_integer ? bit_range.lsb : 1);
    }
}

/* With `has_same_rows`, the previous tile had the same rows. */
static void multiply_tile(nz_worker *worker, bool has_same_rows) {
    const nz_tiled_algorithm *algorithm = worker->algorithm;
    const int64_t terms = worker->term_count, step = worker->shape.terms;
    if (!algorithm->prepare) {
        algorithm->multiply(worker, true, true);
        return;
    }
    for (int64_t start = 0; nz_continues_at(start, terms); start += step) {
        nz_seek_terms(worker, start, (int)step);
        if (!has_same_rows || terms > step)
            algorithm->prepare(worker, NZ_A);
        algorithm->prepare(worker, NZ_B);
        algorithm->multiply(worker, start == 0, start + step >= terms);
    }
}

static void run_tile(nz_worker *worker, int64_t task, void *context) {
    const tiling *t = context;
    worker->algorithm = t->algorithm;
    worker->context = t->context;
    worker->shape = t->shape;
    int64_t item = task / t->tiles[NZ_B] / t->tiles[NZ_A];
    int64_t row = task / t->tiles[NZ_B] % t->tiles[NZ_A] * worker->shape.vectors[NZ_A];
    const bool has_same_rows = item == worker->batch_item && row == worker->vectors[NZ_A].start;
    if (!has_same_rows) {
        nz_seek_batch_item(worker, item);
        seek_vectors(worker, NZ_A, row, t->vectors[NZ_A]);
    }
    seek_vectors(worker, NZ_B, task % t->tiles[NZ_B] * worker->shape.vectors[NZ_B],
                 t->vectors[NZ_B]);
    multiply_tile(worker, has_same_rows);
    nz_recompute_unresolved_outputs(worker);
}

/* The size of near-equal parts of `count`: a multiple of `alignment`, and at most `max_count`,
 * which is also such a multiple. */
static int get_balanced_size(int64_t count, int max_count, int alignment) {
    return (int)nz_ceil_div(nz_ceil_div(count, nz_ceil_div(count, max_count)), alignment) *
           alignment;
}

/* Halves the tile's longer side until there are `requested_count` tiles, and returns their count.
 */
static int64_t choose_tile_size(const nz_contraction *c, int requested_count, tiling *t) {
    int *size = t->shape.vectors;
    for (;;) {
        for (int side = NZ_A; side <= NZ_B; side++) {
            t->vectors[side] = nz_loops_size(&c->vectors[side]);
            size[side] = get_balanced_size(t->vectors[side], size[side],
                                           side == NZ_A ? NZ_ROW_GROUP : 2 * NZ_COLUMN_GROUP);
            t->tiles[side] = nz_ceil_div(t->vectors[side], size[side]);
        }
        int64_t tiles = nz_loops_size(&c->batch) * t->tiles[NZ_A] * t->tiles[NZ_B];
        int side = size[NZ_A] > size[NZ_B] ? NZ_A : NZ_B;
        if (tiles >= requested_count || size[side] < 128)
            return tiles;
        size[side] /= 2;
    }
}

nz_status nz_run_tiled(const nz_contraction *c, const nz_contraction_plan *plan,
                       const nz_tiled_algorithm *algorithm, const void *context, nz_error *error) {
    tiling t = {algorithm, context, .shape = algorithm->max_shape};
    nz_tasks tasks = {.c = c, .plan = plan, .run = run_tile, .context = &t};
    /* If the terms span several panels, the rows are repacked for each tile, so fewer tiles are
     * faster. */
    const int64_t terms = nz_loops_size(&c->terms);
    const bool is_long = algorithm == &nz_int16_algorithm && terms > t.shape.terms;
    const int tiles_per_thread = is_long ? 1 : 2;
    t.shape.vectors[NZ_B] *= is_long ? 2 : 1;
    /* Gathered windows should stay in the cache, and few rows are cheap to repack. */
    if (algorithm == &nz_sgemm_algorithm && nz_has_overlapping_vectors(c, NZ_B) &&
        nz_loops_size(&c->vectors[NZ_A]) <= MAX_REPACKED_ROWS)
        t.shape.vectors[NZ_B] /= 2;
    t.shape.terms = get_balanced_size(terms, t.shape.terms, 2);
    /* An inexact sum may depend on the tiling, which must then ignore the thread count. */
    const int threads = algorithm == &nz_sgemm_algorithm ? 2 : nz_get_thread_count();
    tasks.tasks = choose_tile_size(c, tiles_per_thread * NZ_MAX(threads, 2), &t);
    tasks.workspace = get_panel_offset(algorithm, t.shape, algorithm->panel_count);
    return nz_run_tasks(&tasks, error);
}
