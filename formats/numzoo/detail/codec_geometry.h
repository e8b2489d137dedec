/* Where a codec's blocks lie in a row-major tensor and in its packed form, for both back ends. */
#ifndef NUMZOO_CODEC_GEOMETRY_H
#define NUMZOO_CODEC_GEOMETRY_H

#include "../portable.h"

/* The tensor is viewed as [rows, length, column_count], with blocks along `length`. Blocks are
 * numbered in that order too. Consecutive rows are the `groups` parts of one axis. */
typedef struct {
    int64_t length, column_count, groups;
    int64_t blocks_per_row, block_count;
    int block_size, block_bits;
} nz_codec_geometry;

typedef struct {
    int64_t start;      /* the index of its first value; the others follow `column_count` apart */
    int64_t first_byte; /* in the packed form, which has the block axis last */
    int64_t run_length; /* the number of blocks from this one on that are adjacent and as long */
    int count;          /* its values, without padding */
} nz_codec_block;

NZ_FN int nz_get_block_bytes(int block_bits) {
    return (block_bits + 7) / 8;
}

NZ_FN nz_codec_block nz_locate_codec_block(const nz_codec_geometry *g, int64_t block) {
    const int64_t column = block % g->column_count, band = block / g->column_count;
    const int64_t position = band % g->blocks_per_row, row = band / g->blocks_per_row;
    const int64_t remaining = g->length - position * g->block_size;
    const int64_t packed_row =
        (row / g->groups * g->column_count + column) * g->groups + row % g->groups;
    const bool is_short = remaining < g->block_size;
    return (nz_codec_block){(row * g->length + position * g->block_size) * g->column_count + column,
                            (packed_row * g->blocks_per_row + position) *
                                nz_get_block_bytes(g->block_bits),
                            g->column_count > 1 ? g->column_count - column
                            : is_short          ? 1
                                                : remaining / g->block_size,
                            is_short ? (int)remaining : g->block_size};
}

#endif
