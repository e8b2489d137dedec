/* One request on the CPU: the state that all its tiles share, a tile's block parameters, and a
 * chunk as the plugin takes it. */
#ifndef NZ_CPU_QUANTIZE_PASS_H
#define NZ_CPU_QUANTIZE_PASS_H

#include "cpu/quantize/tiling.h"
#include "numerics/values.h"
#include "plan/quantize_request.h"

typedef struct {
    const nz_quantize_request *request;
    const nz_format *format;
    nz_block_tiling tiling;
    nz_batch batch; /* the fields that every chunk shares */
    nz_overflow_free_range overflow_free;
    bool searches;          /* the ops compare the errors of candidate scales */
    nz_dtype ops_type;      /* NZ_F32 if every op but those errors rounds to binary32 */
    const double *known[2]; /* all scales and offsets; else each tile is calibrated when visited */
} nz_pass;

/* The scales and offsets of one tile's blocks. */
typedef struct {
    nz_block_tile tile;
    nz_dtype compute_type;
    bool is_overflow_free;
    /* By NZ_SCALES_ARRAY and NZ_OFFSETS_ARRAY. Only those of the compute type must be filled. */
    alignas(64) double f64[2][NZ_MAX_BLOCKS_PER_TILE + NZ_KERNEL_PADDING];
    float f32[2][NZ_MAX_BLOCKS_PER_TILE + NZ_KERNEL_PADDING];
} nz_block_tile_params;

/* A chunk, prepared for the plugin. The arrays hold values of the compute type. */
typedef struct {
    const nz_pass *pass;
    const nz_block_tile_params *params;
    nz_chunk chunk;
    nz_batch batch;
    nz_dtype compute_type;
    const nz_family_loops *loops;
    alignas(64) double levels[NZ_BATCH];
    double x[NZ_BATCH], spread_params[2][NZ_BATCH + NZ_KERNEL_PADDING];
} nz_chunk_workspace;

void nz_init_pass(const nz_quantize_request *request, nz_pass *pass);

/* Fills the block parameters of tile `index`, from the known ones or by running the ops. */
void nz_compute_tile_params(const nz_pass *pass, int64_t index, nz_block_tile_params *params);

/* Selects the tile's compute type. Call it after setting the scales and offsets of `type`. */
void nz_select_tile_compute_type(const nz_pass *pass, nz_dtype type, nz_block_tile_params *params);

static inline const void *nz_get_tile_array(const nz_block_tile_params *params, int array) {
    return params->compute_type == NZ_F32 ? (const void *)params->f32[array] : params->f64[array];
}

/* Loads a chunk without random words, so a stochastic format rounds to nearest. With `by_runs` only
 * the plugin may read the scales and offsets, because a run of values may share one entry. */
void nz_load_chunk(const nz_pass *pass, const nz_block_tile_params *params, const nz_chunk *chunk,
                   bool by_runs, nz_chunk_workspace *work);

/* Rounds the chunk into `out`, or into `work->levels` if `out` is nullptr. Returns that buffer. */
const void *nz_round_levels(nz_chunk_workspace *work, void *out);

/* Returns `count` values of a compact tensor in the compute type: in place if the types match, or
 * else converted into `buffer`. */
const void *nz_load_as_compute_type(const nz_tensor *x, int64_t start, int count,
                                    nz_dtype compute_type, double *buffer);

/* The address to prefetch while the chunk is processed. */
static inline uintptr_t nz_get_prefetch_address(const nz_tensor *x, const nz_block_tile *tile,
                                                const nz_chunk *chunk) {
    return (uintptr_t)x->data +
           (size_t)(chunk->start + tile->prefetch_distance) * nz_dtype_size(x->type);
}

#endif
