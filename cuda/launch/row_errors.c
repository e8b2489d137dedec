/* The row energies of a result on the GPU, which the host joins as it does its own. */
#include "cuda/kernels/row_errors.h"
#include "base/memory.h"
#include "cuda/launch/scorer.h"
#include "cuda/runtime/gpu.h"

constexpr int MIN_VALUES_PER_LANE = 4;
constexpr int MAX_SEGMENTS_PER_LAUNCH = 1 << 20;

nz_status nz_add_device_rows(const nz_tensor *reference, const nz_tensor *result,
                             nz_row_errors *rows, nz_error *error) {
    const int64_t segments_per_row = nz_ceil_div(rows->row_length, NZ_ROW_SEGMENT_LENGTH);
    const int64_t total = nz_tensor_count(reference) / rows->row_length * segments_per_row;
    const int64_t entry_size = sizeof(nz_segment_energies);
    const int64_t capacity = NZ_MAX(
        NZ_MIN(NZ_MIN(total, MAX_SEGMENTS_PER_LAUNCH), nz_get_device_workspace_size() / entry_size),
        1);
    NZ_SCOPED(nz_buffer_cleanup)
    nz_segment_energies *on_host = nz_buffer_new(capacity, sizeof *on_host);
    if (!on_host)
        return nz_out_of_memory(error);
    NZ_SCOPED(nz_gpu_cleanup)
    nz_segment_energies *on_device = nz_gpu_new(capacity, sizeof *on_host);
    const int64_t max_lanes = NZ_MAX(rows->row_length / MIN_VALUES_PER_LANE, 1);
    nz_row_errors_args args = {.reference = reference->data,
                               .result = result->data,
                               .reference_type = reference->type,
                               .result_type = result->type,
                               .lane_bits = NZ_MIN(ilogb((double)max_lanes), NZ_WARP_BITS),
                               .row_length = rows->row_length,
                               .segments_per_row = segments_per_row,
                               .energies = on_device};
    nz_row_cursor cursor = {.rows = rows};
    for (int64_t row = 0, offset = 0; args.first_segment < total; args.first_segment += capacity) {
        args.segment_count = NZ_MIN(capacity, total - args.first_segment);
        nz_gpu_run("nz_row_energies", args.segment_count << args.lane_bits, &args);
        nz_gpu_download(on_host, on_device, args.segment_count * entry_size);
        for (const nz_segment_energies *sums = on_host; sums < on_host + args.segment_count;
             sums++) {
            const int64_t length = NZ_MIN(rows->row_length - offset, NZ_ROW_SEGMENT_LENGTH);
            nz_add_row_segment(&cursor, row, length, ldexpl(sums->signal, sums->signal_exponent),
                               ldexpl(sums->noise, sums->noise_exponent));
            offset = offset + length < rows->row_length ? offset + length : 0;
            row += offset == 0;
        }
    }
    nz_flush_row_cursor(&cursor);
    return nz_take_device_status(error);
}
