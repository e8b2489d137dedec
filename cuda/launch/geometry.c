/* Plans the launch geometry that maps threads to a partition. */
#include "cuda/launch/partition.h"
#include "cuda/runtime/gpu.h"

constexpr int MAX_UNIT_LENGTH = 2048;
constexpr int VALUES_PER_LANE = 4; /* nz_sum_segments depends on it */

static int64_t get_unit_index(const nz_launch_geometry *geometry, int64_t value) {
    int64_t column = value % geometry->row_length;
    return value / geometry->row_length * geometry->units_per_row +
           column / geometry->run * geometry->units_per_run +
           column % geometry->run / geometry->unit_length;
}

/* Restricts the geometry to the values in [first, end), which must not be empty. */
static void restrict_geometry(nz_launch_geometry *geometry, int64_t first, int64_t end) {
    geometry->first = first;
    geometry->end = end;
    geometry->first_unit = get_unit_index(geometry, first);
    geometry->units = get_unit_index(geometry, end - 1) + 1 - geometry->first_unit;
}

nz_launch_geometry nz_plan_partition_geometry(const nz_partition *partition,
                                              nz_geometry_kind kind) {
    const nz_block_layout *layout = &partition->request->level->layout;
    const nz_dimension *last = &layout->dimensions[layout->rank - 1];
    nz_launch_geometry geometry = {
        .first_block = partition->first_block, .row_length = layout->count, .run = MAX_UNIT_LENGTH};
    if (kind != NZ_GEOMETRY_FLAT) {
        geometry.row_length = last->extent;
        geometry.blocks_per_row = last->blocks;
        geometry.across = kind == NZ_GEOMETRY_BLOCKS && last->block == 1;
        geometry.run = geometry.across ? MAX_UNIT_LENGTH : last->block;
        for (const nz_dimension *d = layout->dimensions; d < last; d++)
            if (d->extent > 1)
                geometry.outer[geometry.outer_rank++] =
                    (nz_outer_axis){d->extent, d->block, d->blocks};
    }
    geometry.run = NZ_MIN(geometry.run, geometry.row_length);
    geometry.unit_length = NZ_MIN(geometry.run, kind == NZ_GEOMETRY_SEGMENTS ? NZ_SUM_SEGMENT_LENGTH
                                                                             : MAX_UNIT_LENGTH);
    geometry.units_per_run = nz_ceil_div(geometry.run, geometry.unit_length);
    geometry.units_per_row =
        nz_ceil_div(geometry.row_length, geometry.run) * geometry.units_per_run;
    while (geometry.lane_bits < NZ_THREAD_BITS &&
           VALUES_PER_LANE << geometry.lane_bits < geometry.unit_length)
        geometry.lane_bits++;
    restrict_geometry(&geometry, partition->first, partition->end);
    return geometry;
}

bool nz_next_window(const nz_launch_geometry *geometry, int64_t max_values, int64_t max_units,
                    nz_launch_geometry *window) {
    int64_t first = window->units > 0 ? window->end : geometry->first;
    if (first == geometry->end || nz_gpu_failed())
        return false;
    int64_t done = get_unit_index(geometry, first) - geometry->first_unit;
    int64_t units = NZ_MIN(max_units, geometry->units - done);
    if (geometry->end - first > max_values)
        units = NZ_MIN(units, NZ_MAX(max_values / geometry->unit_length, 1));
    *window = *geometry;
    restrict_geometry(window, first, nz_get_work_unit(geometry, done + units - 1).end);
    return true;
}
