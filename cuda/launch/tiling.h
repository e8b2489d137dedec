/* Divides a contraction into tiles that fit the GPU workspace. */
#ifndef NZ_CUDA_TILING_H
#define NZ_CUDA_TILING_H

#include "cuda/kernels/tile.h"

typedef struct {
    int64_t items, vectors[2], terms;
} nz_extents;

/* The bytes that a tile of this shape needs in addition to its position tables. */
typedef int64_t nz_tile_cost(const void *context, nz_extents shape);

/* Halves the shape's longest extent until its cost fits. The batch is split first, since its items
 * share no data; so a tile's rows are consecutive among those of all items, as are its columns. */
nz_extents nz_shrink_to_workspace(nz_extents shape, bool may_split_terms, nz_tile_cost *cost,
                                  const void *context);

/* Advances `first` to the next tile and sets `size` to its extents. first->terms must be 0 before
 * the first call. */
bool nz_next_tile_extents(nz_extents extents, nz_extents shape, nz_extents *first,
                          nz_extents *size);

/* The tiles of a contraction whose arrays are on the GPU. The order of its terms is kept. */
typedef struct {
    const nz_contraction *c;
    nz_extents extents, shape, first;
    nz_bit_range
        *bit_ranges[2]; /* of all rows and columns, on the GPU; or nullptr. Owned by the tiling */
    nz_tile tile;       /* the current tile */
} nz_tiling;

/* The innermost loop's stride through one side's values; INT64_MAX if it does not move. */
int64_t nz_get_finest_stride(const nz_loops *loops, int side);

nz_tiling nz_make_tiling(const nz_contraction *c);

/* Call once, before the first tile. `cost` may be nullptr. With it, the shape's `terms` may be
 * reduced, but a tile always has all terms. */
void nz_tiling_fit(nz_tiling *tiling, nz_tile_cost *cost, const void *context);
bool nz_next_tile(nz_tiling *tiling);
void nz_tiling_free(nz_tiling *tiling);

#endif
