#include "cpu/gemm/offsets.h"

void nz_offsets_bind(nz_offsets *offsets, const nz_loops *loops, int array) {
    offsets->loops = loops;
    offsets->array = array;
    offsets->start = -1;
    offsets->count = 0;
}

static void find_runs(nz_offsets *offsets) {
    const int64_t *at = offsets->at;
    int64_t step = offsets->count > 1 ? at[1] - at[0] : 1;
    int runs = 1;
    bool is_uniform = step > 0;
    offsets->run_starts[0] = 0;
    for (int i = 1; i < offsets->count; i++) {
        is_uniform &= at[i] - at[i - 1] == step;
        if (at[i] - at[i - 1] != 1)
            offsets->run_starts[runs++] = i;
    }
    offsets->run_starts[runs] = offsets->count;
    offsets->runs = runs;
    offsets->step = is_uniform ? step : 0;
}

void nz_offsets_seek(nz_offsets *offsets, int64_t start, int max_count) {
    const nz_loops *loops = offsets->loops;
    int count = (int)NZ_MIN(max_count, nz_loops_size(loops) - start);
    if (offsets->start == start && offsets->count == count)
        return;
    nz_loop inner = loops->count ? loops->at[loops->count - 1] : (nz_loop){.size = 1};
    int64_t stride = inner.stride[offsets->array];
    for (int done = 0; done < count;) {
        nz_position first = {};
        nz_loops_locate(loops, start + done, &first);
        int length = (int)NZ_MIN(count - done, inner.size - (start + done) % inner.size);
        for (int i = 0; i < length; i++)
            offsets->at[done++] = first.in[offsets->array] + i * stride;
    }
    offsets->start = start;
    offsets->count = count;
    find_runs(offsets);
}
