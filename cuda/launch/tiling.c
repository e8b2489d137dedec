#include "cuda/launch/tiling.h"

#include "cuda/runtime/gpu.h"

/* Below this element count a tile's byte size cannot overflow, and a tile this large fits no
 * workspace. */
constexpr double MAX_TILE_ELEMENTS = 0x1p40;

static double count_tile_elements(nz_extents shape) {
    double rows = (double)shape.vectors[NZ_A], columns = (double)shape.vectors[NZ_B];
    return (double)shape.items * (rows * columns + (rows + columns) * (double)shape.terms);
}

static int64_t get_table_bytes(nz_extents shape) {
    return (shape.items + shape.vectors[NZ_A] + shape.vectors[NZ_B]) * (int64_t)sizeof(nz_position);
}

nz_extents nz_shrink_to_workspace(nz_extents shape, bool may_split_terms, nz_tile_cost *cost,
                                  const void *context) {
    while (count_tile_elements(shape) > MAX_TILE_ELEMENTS ||
           get_table_bytes(shape) + (cost ? cost(context, shape) : 0) >
               nz_get_device_workspace_size()) {
        int64_t *longest = &shape.vectors[shape.vectors[NZ_A] > shape.vectors[NZ_B] ? NZ_A : NZ_B];
        if (may_split_terms && shape.terms > *longest)
            longest = &shape.terms;
        if (shape.items > 1)
            longest = &shape.items;
        if (*longest == 1)
            break;
        *longest = nz_ceil_div(*longest, 2);
    }
    return shape;
}

static bool advance_index(int64_t *first, int64_t step, int64_t end) {
    *first = *first + step < end ? *first + step : 0;
    return *first > 0;
}

bool nz_next_tile_extents(nz_extents extents, nz_extents shape, nz_extents *first,
                          nz_extents *size) {
    bool started = first->terms > 0;
    first->terms = 1;
    if (nz_gpu_failed() ||
        (started &&
         !advance_index(&first->vectors[NZ_B], shape.vectors[NZ_B], extents.vectors[NZ_B]) &&
         !advance_index(&first->vectors[NZ_A], shape.vectors[NZ_A], extents.vectors[NZ_A]) &&
         !advance_index(&first->items, shape.items, extents.items)))
        return false;
    *size = (nz_extents){NZ_MIN(shape.items, extents.items - first->items), {0}, extents.terms};
    for (int side = NZ_A; side <= NZ_B; side++)
        size->vectors[side] =
            NZ_MIN(shape.vectors[side], extents.vectors[side] - first->vectors[side]);
    return true;
}

int64_t nz_get_finest_stride(const nz_loops *loops, int side) {
    int64_t stride = loops->count ? loops->at[loops->count - 1].stride[side] : 0;
    return stride ? stride : INT64_MAX;
}

static bool are_vectors_adjacent(const nz_contraction *c, int side) {
    return nz_get_finest_stride(&c->vectors[side], side) < nz_get_finest_stride(&c->terms, side);
}

nz_tiling nz_make_tiling(const nz_contraction *c) {
    nz_extents extents = {nz_loops_size(&c->batch),
                          {nz_loops_size(&c->vectors[NZ_A]), nz_loops_size(&c->vectors[NZ_B])},
                          nz_loops_size(&c->terms)};
    return (nz_tiling){.c = c,
                       .extents = extents,
                       .shape = extents,
                       .tile = {.values = {c->values[NZ_A], c->values[NZ_B]},
                                .bias = c->bias,
                                .factors = {c->factors[NZ_A], c->factors[NZ_B]},
                                .out = c->out,
                                .terms = extents.terms,
                                .vectors_adjacent = {are_vectors_adjacent(c, NZ_A),
                                                     are_vectors_adjacent(c, NZ_B)}}};
}

static void fill_position_table(const nz_loops *loops, int64_t first, int64_t count,
                                nz_position *positions) {
    nz_gpu_run("nz_table", count, &(nz_table_args){first, count, positions, {0}, *loops});
}

void nz_tiling_fit(nz_tiling *tiling, nz_tile_cost *cost, const void *context) {
    nz_tile *tile = &tiling->tile;
    nz_extents shape = tiling->shape =
        nz_shrink_to_workspace(tiling->shape, cost != nullptr, cost, context);
    tile->item_at = nz_gpu_new(shape.items, sizeof(nz_position));
    for (int side = NZ_A; side <= NZ_B; side++) {
        tile->vector_at[side] = nz_gpu_new(shape.vectors[side], sizeof(nz_position));
        tile->term_at[side] = nz_gpu_new(tile->terms, sizeof(int64_t));
    }
    nz_gpu_run(
        "nz_table", tile->terms,
        &(nz_table_args){
            0, tile->terms, nullptr, {tile->term_at[NZ_A], tile->term_at[NZ_B]}, tiling->c->terms});
}

bool nz_next_tile(nz_tiling *tiling) {
    nz_tile *tile = &tiling->tile;
    nz_extents size, *first = &tiling->first;
    if (!nz_next_tile_extents(tiling->extents, tiling->shape, first, &size))
        return false;
    tile->items = size.items;
    fill_position_table(&tiling->c->batch, first->items, size.items, tile->item_at);
    for (int side = NZ_A; side <= NZ_B; side++) {
        tile->vectors[side] = size.vectors[side];
        fill_position_table(&tiling->c->vectors[side], first->vectors[side], size.vectors[side],
                            tile->vector_at[side]);
        if (tiling->bit_ranges[side])
            tile->bit_ranges[side] = tiling->bit_ranges[side] +
                                     first->items * tiling->extents.vectors[side] +
                                     first->vectors[side];
    }
    return true;
}

void nz_tiling_free(nz_tiling *tiling) {
    nz_gpu_free(tiling->tile.item_at);
    for (int side = NZ_A; side <= NZ_B; side++) {
        nz_gpu_free(tiling->tile.vector_at[side]);
        nz_gpu_free(tiling->tile.term_at[side]);
        nz_gpu_free(tiling->bit_ranges[side]);
    }
}
