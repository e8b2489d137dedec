/* Simulated accumulators on the CPU: tiles the output, and chooses the compute type. */
#include "cpu/accumulate/steps.h"

#include "base/inexact_flag.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "cpu/accumulate/step_tile.h"
#include "numerics/accumulator/outputs.h"
#include "plan/simulation.h"

#include <string.h>

enum { ROWS, COLUMNS };
constexpr int DEFAULT_COLUMNS = 128;
constexpr int MIN_COLUMNS = 16;
constexpr int MIN_LANES = 64;
constexpr int MIN_PACKED_TERMS = 32;

/* Rows and columns are the two operands' vectors. If both are few, there is one row, and each
 * column is an output with its own values from both operands. */
typedef struct {
    const nz_contraction *c;
    nz_loops batch, vectors[2];
    int sides[2];
    bool has_per_lane_factors;
    int64_t max_size[2], tiles[2], tasks;
} tiling;

typedef struct {
    nz_step_tile tile;
    int64_t item;
    nz_position origin;
    nz_offsets at[2][NZ_ARRAYS];
} step_worker;

static void choose_tiles(const nz_contraction *c, tiling *t) {
    int longer = nz_loops_size(&c->vectors[NZ_A]) > nz_loops_size(&c->vectors[NZ_B]) ? NZ_A : NZ_B;
    *t = (tiling){.c = c, .sides = {!longer, longer}};
    t->has_per_lane_factors = nz_loops_size(&c->vectors[longer]) < MIN_COLUMNS;
    nz_append_loops(t->has_per_lane_factors ? &t->vectors[COLUMNS] : &t->batch, &c->batch);
    nz_append_loops(&t->vectors[t->has_per_lane_factors ? COLUMNS : ROWS], &c->vectors[!longer]);
    nz_append_loops(&t->vectors[COLUMNS], &c->vectors[longer]);
    nz_loops_coalesce(&t->vectors[ROWS], !longer);
    nz_loops_coalesce(&t->vectors[COLUMNS], longer);
    int64_t rows = nz_loops_size(&t->vectors[ROWS]), columns = nz_loops_size(&t->vectors[COLUMNS]);
    int64_t width = rows * DEFAULT_COLUMNS >= NZ_LANE_CAPACITY ? DEFAULT_COLUMNS
                                                               : NZ_LANE_CAPACITY / rows / 8 * 8;
    t->max_size[COLUMNS] = NZ_MIN(NZ_MIN(width, NZ_MAX_TILE_COLUMNS), columns);
    t->max_size[ROWS] = NZ_MIN(NZ_LANE_CAPACITY / t->max_size[COLUMNS], rows);
    for (;;) {
        t->tiles[ROWS] = nz_ceil_div(rows, t->max_size[ROWS]);
        t->tiles[COLUMNS] = nz_ceil_div(columns, t->max_size[COLUMNS]);
        t->tasks = nz_loops_size(&t->batch) * t->tiles[ROWS] * t->tiles[COLUMNS];
        int edge = t->max_size[ROWS] > 1 ? ROWS : COLUMNS;
        if (t->tasks >= nz_get_thread_count() ||
            t->max_size[ROWS] * t->max_size[COLUMNS] <= MIN_LANES)
            return;
        t->max_size[edge] = nz_ceil_div(t->max_size[edge], 2);
    }
}

static void init_worker(step_worker *worker, const tiling *t, bool is_f32,
                        const nz_fusion *fusions) {
    nz_step_tile *tile = &worker->tile;
    tile->config = &t->c->simulation->config;
    tile->has_per_lane_factors = t->has_per_lane_factors;
    tile->is_f32 = is_f32;
    tile->fusions = fusions;
    tile->mode = FE_TONEAREST;
    tile->is_interrupted = false;
    tile->terms = nz_loops_size(&t->c->terms);
    tile->stats = (nz_accumulator_stats){.lsb = INFINITY};
    /* Terms that no other tile reuses are packed a few at a time, to stay in the cache. */
    tile->packed_terms = t->tiles[ROWS] > 1 ? NZ_MAX_OFFSETS : MIN_PACKED_TERMS;
    while (tile->packed_terms * NZ_MAX(t->max_size[ROWS], t->max_size[COLUMNS]) > NZ_PACKED_VALUES)
        tile->packed_terms /= 2;
    worker->item = -1;
    for (int edge = ROWS; edge <= COLUMNS; edge++) {
        int side = tile->edges[edge].side = t->sides[edge];
        for (int array = 0; array < NZ_ARRAYS; array++)
            nz_offsets_bind(&worker->at[edge][array], &t->vectors[edge], array);
        nz_offsets_bind(&tile->edges[edge].terms, &t->c->terms, side);
        tile->edges[edge].vectors = &worker->at[t->has_per_lane_factors ? COLUMNS : edge][side];
    }
}

static int64_t get_offset(const step_worker *worker, int array, int row, int column) {
    return worker->origin.in[array] + worker->at[ROWS][array].at[row] +
           worker->at[COLUMNS][array].at[column];
}

static void seek_tile(step_worker *worker, const tiling *t, int64_t task) {
    nz_step_tile *tile = &worker->tile;
    int64_t index[2] = {task % t->tiles[ROWS], task / t->tiles[ROWS] % t->tiles[COLUMNS]};
    worker->origin = (nz_position){};
    int64_t item = task / t->tiles[ROWS] / t->tiles[COLUMNS];
    nz_loops_locate(&t->batch, item, &worker->origin);
    for (int edge = ROWS; edge <= COLUMNS; edge++) {
        if (item != worker->item ||
            index[edge] * t->max_size[edge] != worker->at[edge][NZ_OUT].start)
            tile->edges[edge].first_packed = -1;
        for (int array = 0; array < NZ_ARRAYS; array++)
            nz_offsets_seek(&worker->at[edge][array], index[edge] * t->max_size[edge],
                            (int)t->max_size[edge]);
        int side = t->sides[edge];
        tile->edges[edge].values = t->c->values[side];
        if (tile->terms > 0)
            tile->edges[edge].values =
                nz_offset_values(t->c->values[side], worker->origin.in[side]);
    }
    worker->item = item;
    tile->rows = worker->at[ROWS][NZ_OUT].count;
    tile->columns = worker->at[COLUMNS][NZ_OUT].count;
    if (t->has_per_lane_factors)
        tile->edges[ROWS].first_packed = -1;
    for (int stage = 0; stage < NZ_STAGES; stage++)
        tile->word_counters[stage] = -1;
    memset(tile->backoff_steps, 0, sizeof tile->backoff_steps);
    const bool from_bias = nz_starts_from_bias(t->c);
    const int64_t first_index = nz_get_first_output_index(t->c);
    for (int row = 0, lane = 0; row < tile->rows; row++)
        for (int column = 0; column < tile->columns; column++, lane++) {
            tile->outputs[lane] = first_index + get_offset(worker, NZ_OUT, row, column);
            tile->totals[lane] =
                from_bias ? nz_get_bias(t->c->bias, get_offset(worker, NZ_OUT_BIAS, row, column))
                          : 0;
        }
}

static void store_tile(const step_worker *worker, const nz_contraction *c) {
    const nz_step_tile *tile = &worker->tile;
    for (int row = 0, lane = 0; row < tile->rows; row++)
        for (int column = 0; column < tile->columns; column++, lane++) {
            double factor = 1, bias = 0;
            if (tile->config->scales_after_sum) {
                factor =
                    nz_get_factor(c->factors[NZ_A], get_offset(worker, NZ_A_FACTOR, row, column)) *
                    nz_get_factor(c->factors[NZ_B], get_offset(worker, NZ_B_FACTOR, row, column));
                bias = nz_get_bias(c->bias, get_offset(worker, NZ_OUT_BIAS, row, column));
            }
            ((double *)c->result->data)[tile->outputs[lane]] =
                nz_finish_sum(tile->config, tile->totals[lane], factor, bias, c->divisor);
        }
}

/* If `fusions` is nullptr, it only measures the sums. */
static nz_status run_tiles(const nz_contraction *c, bool is_f32, const nz_fusion *fusions,
                           nz_accumulator_stats *stats, nz_error *error) {
    tiling t;
    choose_tiles(c, &t);
    int threads = (int)NZ_MIN(nz_get_thread_count(), t.tasks);
    NZ_SCOPED(nz_buffer_cleanup) step_worker *workers = nz_buffer_new(threads, sizeof *workers);
    if (!workers)
        return nz_out_of_memory(error);
    const nz_step_kernels *loops = !fusions && is_f32 ? NZ_PICK_VARIANT(nz_f32_step_loops)
                                                      : NZ_PICK_VARIANT(nz_f64_step_loops);
    NZ_PARALLEL (threads) {
        step_worker *worker = &workers[this_thread->index];
        init_worker(worker, &t, is_f32, fusions);
        NZ_FOR_TASKS (task, t.tasks, NZ_DYNAMIC) {
            seek_tile(worker, &t, task);
            if (!fusions) {
                loops->measure(&worker->tile);
            } else {
                loops->sum(&worker->tile, nz_starts_from_bias(c));
                store_tile(worker, c);
            }
        }
#pragma omp critical(nz_accumulator_stats)
        nz_merge_accumulator_stats(stats, worker->tile.stats);
    }
    return nz_check_interrupt(error);
}

/* Binary32 sums determine the exponent of the largest partial sum, unless their error bound spans a
 * power of two. */
static nz_status measure_sums(const nz_contraction *c, nz_accumulator_stats *stats,
                              nz_error *error) {
    double relative_error = (double)(nz_loops_size(&c->terms) + 1) * 0x1p-22;
    if (nz_has_f32_values(c) && relative_error < 0.125) {
        nz_accumulator_stats estimate = {.lsb = INFINITY};
        NZ_TRY(run_tiles(c, true, nullptr, &estimate, error));
        if (estimate.peak > 0x1p-60 && estimate.peak < 0x1p120 &&
            ilogb(estimate.peak * (1 - relative_error)) ==
                ilogb(estimate.peak * (1 + relative_error))) {
            nz_merge_accumulator_stats(stats, estimate);
            return NZ_OK;
        }
    }
    return run_tiles(c, false, nullptr, stats, error);
}

nz_status nz_cpu_simulate_sums(const nz_contraction *c, nz_error *error) {
    nz_accumulator_simulation *simulation = c->simulation;
    if (simulation->measures_bit_range)
        NZ_TRY(measure_sums(c, &simulation->stats, error));
    nz_fusion fusions[2] = {};
    const bool is_f32 = nz_get_active_isa() != NZ_BASELINE && nz_has_inexact_flag_support() &&
                        nz_has_f32_values(c) && nz_plan_fusions(&simulation->config, fusions);
    return run_tiles(c, is_f32, fusions, &simulation->stats, error);
}
