/* The launch geometry that maps GPU threads to a tensor. Each row is divided into runs, each run
 * into work units, and one thread group processes each unit. Indices refer to the complete tensor,
 * even if a launch covers only part of it. */
#ifndef NUMZOO_LAUNCH_GEOMETRY_H
#define NUMZOO_LAUNCH_GEOMETRY_H

#include "../portable.h"
#include "threads.h"

constexpr int NZ_MAX_OUTER_AXES = 33;
constexpr int NZ_SUM_SEGMENT_LENGTH = 1024; /* values per segment of a sum */

typedef struct {
    int64_t extent, block, blocks;
} nz_outer_axis;

typedef struct {
    int64_t first, end; /* the values to cover */
    int64_t first_unit, units;
    int64_t first_block; /* the block stored at index 0 of the block arrays */
    int64_t row_length, run, unit_length;
    int64_t units_per_run, units_per_row, blocks_per_row;
    int lane_bits;
    bool across; /* blocks have width 1 along the row; runs are ignored */
    int outer_rank;
    nz_outer_axis outer[NZ_MAX_OUTER_AXES];
} nz_launch_geometry;

typedef struct {
    int64_t start, end;
    int64_t block; /* of the first value, as an index into the arrays of blocks */
} nz_work_unit;

/* `unit` is relative to `first_unit`. A unit past the last one is empty. */
NZ_FN nz_work_unit nz_get_work_unit(const nz_launch_geometry *geometry, int64_t unit) {
    nz_work_unit result = {0, 0, 0};
    if (unit >= geometry->units)
        return result;
    unit += geometry->first_unit;
    int64_t row = geometry->outer_rank > 0 ? unit / geometry->units_per_row : 0, rest = row;
    int64_t block = -geometry->first_block, stride = geometry->blocks_per_row;
    for (int i = geometry->outer_rank - 1; i >= 0; i--) {
        int64_t quotient = i > 0 ? rest / geometry->outer[i].extent : 0;
        block += (rest - quotient * geometry->outer[i].extent) / geometry->outer[i].block * stride;
        stride *= geometry->outer[i].blocks;
        rest = quotient;
    }
    unit -= row * geometry->units_per_row;
    int64_t run = geometry->units_per_run > 1 ? unit / geometry->units_per_run : unit;
    int64_t start =
        run * geometry->run + (unit - run * geometry->units_per_run) * geometry->unit_length;
    int64_t end = start + geometry->unit_length, run_end = (run + 1) * geometry->run;
    end = end < run_end ? end : run_end;
    end = row * geometry->row_length + (end < geometry->row_length ? end : geometry->row_length);
    result.start = row * geometry->row_length + start;
    result.start = result.start > geometry->first ? result.start : geometry->first;
    result.end = end < geometry->end ? end : geometry->end;
    result.block = block + (geometry->across ? result.start - row * geometry->row_length : run);
    return result;
}

/* The block of the unit's value i. */
NZ_FN int64_t nz_get_value_block(const nz_launch_geometry *geometry, nz_work_unit unit, int64_t i) {
    return unit.block + (geometry->across ? i - unit.start : 0);
}

#endif
