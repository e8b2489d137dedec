#include "cpu/quantize/tiling.h"

#include "tensor/tensor.h"

static constexpr int FLAT_TILE_SIZE =
    4096; /* values, if blocks lie along rows; fits the L1 cache */
static constexpr int DEEP_TILE_SIZE = 32768; /* values, if blocks cross rows */
static constexpr int CACHE_LINE_VALUES = 16; /* binary32 values in a cache line */
static constexpr int MIN_ROW_LENGTH = 256;
static constexpr int WIDE_ROW_LENGTH = 1024; /* if blocks cross rows, so reads cover whole pages */
static constexpr int PREFETCH_ROWS = 2;
static constexpr int LONG_BLOCK_SIZE = 1 << 17;

/* The largest count up to `max_count` whose items of `item_length` values fill whole cache lines;
 * or `max_count`, if there is none. */
static int64_t align_to_cache_lines(int64_t max_count, int64_t item_length) {
    int64_t alignment = NZ_MAX(CACHE_LINE_VALUES >> __builtin_ctzll((uint64_t)item_length), 1);
    return max_count < alignment ? max_count : max_count & -alignment;
}

/* The width of a tile whose blocks cross rows. There may be few such tiles, so for load balance
 * they have equal widths and an even count. */
static int64_t get_deep_tile_width(int64_t extent) {
    int64_t tile_count = 2 * nz_ceil_div(extent, 2 * WIDE_ROW_LENGTH);
    return NZ_MAX(nz_ceil_div(extent, tile_count * CACHE_LINE_VALUES) * CACHE_LINE_VALUES,
                  MIN_ROW_LENGTH);
}

void nz_plan_tiling(const nz_block_layout *layout, bool sums_blocks, nz_block_tiling *tiling) {
    const nz_dimension *last = &layout->dimensions[layout->rank - 1];
    int64_t values = layout->block_size, blocks = 1;
    /* Threads can share a tile of tall columns, unless each column is summed in order. */
    const bool shares_columns = !sums_blocks && last->block == 1 &&
                                last->extent <= NZ_MAX_BLOCKS_PER_TILE &&
                                values * last->extent >= 4 * LONG_BLOCK_SIZE;
    const bool crosses_rows = values > last->block;
    const int64_t target = crosses_rows ? DEEP_TILE_SIZE : FLAT_TILE_SIZE;
    const int64_t row = shares_columns ? last->extent
                        : crosses_rows ? get_deep_tile_width(last->extent)
                                       : MIN_ROW_LENGTH;
    tiling->layout = layout;
    tiling->long_blocks = values >= LONG_BLOCK_SIZE && last->block >= MIN_ROW_LENGTH;
    tiling->has_shared_tiles = tiling->long_blocks || shares_columns;
    tiling->tile_count = layout->count > 0;
    bool growing = true;
    for (int i = layout->rank - 1; i >= 0; i--) {
        const nz_dimension *d = &layout->dimensions[i];
        int64_t fit = NZ_MAX(target / values, d == last ? nz_ceil_div(row, d->block) : 1);
        fit = growing ? NZ_MIN(NZ_MIN(fit, NZ_MAX_BLOCKS_PER_TILE / blocks), d->blocks) : 1;
        if (d == last && fit < d->blocks)
            fit = align_to_cache_lines(fit, d->block);
        tiling->blocks_per_tile[i] = fit;
        growing = growing && fit == d->blocks && !tiling->long_blocks;
        values *= fit;
        blocks *= fit;
        tiling->tile_count *= tiling->tiles[i] = nz_ceil_div(d->blocks, fit);
    }
}

/* Returns *rest / size, and leaves the remainder in `rest`. Most tiles are one row, and need no
 * division. */
static int64_t take_quotient(int64_t *rest, int64_t size) {
    if (*rest < size)
        return 0;
    int64_t quotient = *rest / size;
    *rest %= size;
    return quotient;
}

void nz_locate_tile(const nz_block_tiling *tiling, bool one_block, int64_t index,
                    nz_block_tile *tile) {
    const nz_block_layout *layout = tiling->layout;
    int last = layout->rank - 1;
    int64_t stride = 1, block_stride = 1, planes = 1;
    tile->layout = layout;
    tile->start = tile->first_block = 0;
    tile->blocks = 1;
    for (int i = last; i >= 0; i--) {
        const nz_dimension *d = &layout->dimensions[i];
        int64_t side = one_block ? 1 : tiling->blocks_per_tile[i], first = index;
        index = take_quotient(&first, one_block ? d->blocks : tiling->tiles[i]);
        first *= side;
        tile->start += first * d->block * stride;
        tile->length[i] = NZ_MIN(side * d->block, d->extent - first * d->block);
        tile->first_block += first * block_stride;
        tile->blocks_along[i] = NZ_MIN(side, d->blocks - first);
        tile->blocks *= (int)tile->blocks_along[i];
        stride *= d->extent;
        block_stride *= d->blocks;
        planes *= i < last - 1 ? tile->length[i] : 1;
    }
    int64_t length = tile->length[last], run = layout->dimensions[last].block;
    bool whole_rows = length == layout->dimensions[last].extent;
    tile->rows_per_chunk =
        whole_rows ? (int)align_to_cache_lines(NZ_MAX(NZ_BATCH / length, 1), length) : 1;
    tile->blocks_per_chunk = (int)align_to_cache_lines(NZ_BATCH / run, run);
    if (length <= NZ_BATCH && run <= NZ_BATCH)
        tile->blocks_per_chunk = (int)tile->blocks_along[last];
    tile->chunks_per_row = run <= NZ_BATCH ? nz_ceil_div(length, tile->blocks_per_chunk * run)
                                           : length / run * nz_ceil_div(run, NZ_BATCH) +
                                                 nz_ceil_div(length % run, NZ_BATCH);
    tile->chunks_per_plane =
        tile->chunks_per_row * nz_ceil_div(tile->length[last - 1], tile->rows_per_chunk);
    tile->chunk_count = planes * tile->chunks_per_plane;
    int64_t values = length * tile->length[last - 1] * planes;
    /* A tile that exceeds the cache prefetches its own rows; any other prefetches the next tile. */
    bool exceeds_cache = tile->exceeds_cache = values > 2 * DEEP_TILE_SIZE;
    bool prefetches_rows = exceeds_cache && !whole_rows && values > length;
    tile->prefetch_distance = prefetches_rows ? PREFETCH_ROWS * layout->dimensions[last].extent
                              : exceeds_cache ? FLAT_TILE_SIZE
                              : whole_rows    ? values
                                              : length;
}

static bool is_one_row(const nz_block_tile *tile) {
    return tile->chunk_count == tile->chunks_per_row && tile->length[tile->layout->rank - 2] == 1;
}

nz_chunk nz_get_chunk(const nz_block_tile *tile, int64_t index) {
    int last = tile->layout->rank - 1;
    const nz_dimension *columns = &tile->layout->dimensions[last], *rows = columns - 1;
    int64_t plane = take_quotient(&index, tile->chunks_per_plane);
    int64_t row = take_quotient(&index, tile->chunks_per_row) * tile->rows_per_chunk;
    int64_t run = columns->block, block, column, length;
    if (run <= NZ_BATCH) {
        block = index * tile->blocks_per_chunk;
        column = block * run;
        length = tile->blocks_per_chunk * run;
    } else {
        block = take_quotient(&index, nz_ceil_div(run, NZ_BATCH));
        column = block * run + index * NZ_BATCH;
        length = NZ_MIN(NZ_BATCH, run - index * NZ_BATCH);
    }
    nz_chunk chunk = {.start = tile->start + column,
                      .rows = 1,
                      .length = (int)NZ_MIN(length, tile->length[last] - column),
                      .run = (int)NZ_MIN(run, length),
                      .first_block = (int)block,
                      .blocks_per_row = (int)tile->blocks_along[last],
                      .rows_per_block = rows->block};
    if (is_one_row(tile))
        return chunk;
    int64_t start = chunk.start + row * columns->extent;
    int64_t stride = columns->extent * rows->extent, first_row = row;
    int64_t block_stride = tile->blocks_along[last] * tile->blocks_along[last - 1];
    block += take_quotient(&first_row, rows->block) * tile->blocks_along[last];
    for (int i = last - 2; i > 0; i--) { /* dimension 0 has extent 1 */
        const nz_dimension *d = &tile->layout->dimensions[i];
        int64_t position = plane;
        plane = take_quotient(&position, tile->length[i]);
        start += position * stride;
        block += take_quotient(&position, d->block) * block_stride;
        stride *= d->extent;
        block_stride *= tile->blocks_along[i];
    }
    chunk.start = start;
    chunk.rows = (int)NZ_MIN(tile->rows_per_chunk, tile->length[last - 1] - row);
    chunk.first_block = (int)block;
    chunk.first_row = first_row;
    return chunk;
}

nz_chunk nz_take_long_chunk(const nz_block_tile *tile, nz_dtype type, int64_t *index) {
    const int last = tile->layout->rank - 1;
    const int64_t run = tile->layout->dimensions[last].block;
    nz_chunk chunk = nz_get_chunk(tile, (*index)++);
    if (is_one_row(tile) && type == nz_dense_type(type) && run > 1 && run <= NZ_BATCH) {
        chunk.length = (int)tile->length[last];
        *index = tile->chunk_count;
    }
    return chunk;
}
