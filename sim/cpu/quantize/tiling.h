/* A tensor is divided into tiles of complete blocks, small enough to stay in cache between
 * calibration and rounding. A tile is divided into chunks of consecutive values. */
#ifndef NZ_CPU_QUANTIZE_TILING_H
#define NZ_CPU_QUANTIZE_TILING_H

#include "cpu/quantize/kernels.h"
#include "plan/block_layout.h"

constexpr int NZ_MAX_BLOCKS_PER_TILE = NZ_BATCH;

typedef struct {
    const nz_block_layout *layout;
    int64_t blocks_per_tile[NZ_MAX_DIMENSIONS], tiles[NZ_MAX_DIMENSIONS];
    int64_t tile_count;
    bool has_shared_tiles; /* tiles are so large that threads share each one */
    bool long_blocks;      /* each such tile is a single block */
} nz_block_tiling;

/* A tile's blocks are consecutive in the row-major order of the block grid. */
typedef struct {
    const nz_block_layout *layout;
    int64_t start; /* the index of its first value */
    int64_t length[NZ_MAX_DIMENSIONS];
    int64_t blocks_along[NZ_MAX_DIMENSIONS];
    int64_t first_block;
    int blocks;
    int64_t chunk_count, chunks_per_row, chunks_per_plane;
    int rows_per_chunk, blocks_per_chunk; /* blocks along a row; 0 if a block exceeds a chunk */
    int64_t prefetch_distance; /* the distance in values from a chunk to the one to prefetch */
    bool exceeds_cache;
} nz_block_tile;

/* `sums_blocks` is true if the pass computes any sum over a block. */
void nz_plan_tiling(const nz_block_layout *layout, bool sums_blocks, nz_block_tiling *tiling);

/* Tile `index`; or with `one_block`, a tile that holds block `index` alone. */
void nz_locate_tile(const nz_block_tiling *tiling, bool one_block, int64_t index,
                    nz_block_tile *tile);

/* Chunks are in row-major order, and end at the segment boundaries of the documented summation
 * order. */
nz_chunk nz_get_chunk(const nz_block_tile *tile, int64_t index);

/* For kernels that accept rows of any length, on values that need no conversion. A one-row tile is
 * then a single chunk, if a block has 2 to NZ_BATCH values. Advances `index`. */
nz_chunk nz_take_long_chunk(const nz_block_tile *tile, nz_dtype type, int64_t *index);

#endif
