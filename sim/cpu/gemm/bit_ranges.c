/* Measures the bit range of an array, or of each of an operand's vectors, for the planner. */
#include "base/parallel.h"
#include "cpu/gemm/contract.h"
#include "cpu/gemm/worker.h"
#include "cpu/quantize/kernels.h"

constexpr int MEASURED_VECTORS = 256;
constexpr int MEASURED_TERMS = 128;
constexpr int SEGMENT_LENGTH = 1 << 13;

#pragma omp declare reduction(merge:nz_bit_range : omp_out = nz_merge_bit_ranges(omp_out, omp_in)) \
    initializer(omp_priv = NZ_EMPTY_BIT_RANGE)

/* Unless `is_complete`, the result may have only `lsb` and `max_abs`. */
static nz_bit_range measure_array(nz_values values, bool is_complete) {
    nz_bit_range range = NZ_EMPTY_BIT_RANGE;
    NZ_PARALLEL_FOR (index, nz_ceil_div(values.count, SEGMENT_LENGTH),
                     values.count > 8 * SEGMENT_LENGTH, reduction(merge : range)) {
        nz_values segment = nz_offset_values(values, index * SEGMENT_LENGTH);
        segment.count = NZ_MIN(segment.count, SEGMENT_LENGTH);
        if (is_complete || values.is_f64)
            range = nz_merge_bit_ranges(range,
                                        NZ_PICK_VARIANT(nz_panel_loops)->measure_values(segment));
        else
            nz_get_typed_kernels(NZ_F32)->extend((int)segment.count, segment.data, &range);
    }
    return range;
}

typedef struct {
    int side;
    nz_bit_range *bit_ranges;
} measurement;

static void measure_vector_group(nz_worker *worker, int64_t task, void *context) {
    const measurement *m = context;
    const int64_t vectors = nz_loops_size(&worker->c->vectors[m->side]);
    int64_t groups = nz_ceil_div(vectors, MEASURED_VECTORS),
            first = task % groups * MEASURED_VECTORS;
    nz_seek_batch_item(worker, task / groups);
    nz_offsets_seek(&worker->vectors[m->side], first, MEASURED_VECTORS);
    nz_bit_range *bit_ranges = m->bit_ranges + worker->batch_item * vectors + first;
    for (int i = 0; i < worker->vectors[m->side].count; i++)
        bit_ranges[i] = NZ_EMPTY_BIT_RANGE;
    for (int64_t start = 0; nz_continues_at(start, worker->term_count); start += MEASURED_TERMS) {
        nz_offsets_seek(&worker->terms[m->side], start, MEASURED_TERMS);
        nz_matrix matrix = nz_get_current_matrix(worker, m->side, true, worker->workspace);
        worker->panel_loops->measure_vector_ranges(&matrix, bit_ranges);
    }
    for (int i = 0; i < worker->vectors[m->side].count; i++)
        bit_ranges[i].norm = sqrt(bit_ranges[i].norm);
}

nz_status nz_cpu_measure_bit_range(const nz_contraction *c, int array, bool is_per_vector,
                                   nz_bit_range *ranges, nz_error *error) {
    if (!is_per_vector) {
        *ranges = measure_array(nz_get_array(c, array), c->simulation);
        return NZ_OK;
    }
    nz_tasks tasks = {.c = c,
                      .workspace = sizeof(double) * MEASURED_VECTORS * MEASURED_TERMS,
                      .tasks = nz_loops_size(&c->batch) *
                               nz_ceil_div(nz_loops_size(&c->vectors[array]), MEASURED_VECTORS),
                      .run = measure_vector_group,
                      .context = &(measurement){array, ranges}};
    return nz_run_tasks(&tasks, error);
}
