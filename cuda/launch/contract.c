/* Measures operands for the planner, and runs a contraction's plan tile by tile. */
#include "cuda/launch/contract.h"

#include "cuda/backend.h"
#include "cuda/kernels/panels.h"
#include "cuda/runtime/gpu.h"

constexpr int VALUES_PER_THREAD = 16;
constexpr int FULL_OCCUPANCY_THREADS = 1 << 17;
constexpr int MIN_TERMS_PER_LANE = 4;

static void measure_array(nz_values values, nz_bit_range *range) {
    NZ_SCOPED(nz_gpu_cleanup)
    nz_bit_range *on_device = nz_gpu_new_copy(&NZ_EMPTY_BIT_RANGE, 1, sizeof *range);
    nz_gpu_run("nz_measure_all", nz_ceil_div(values.count, VALUES_PER_THREAD),
               &(nz_measure_all_args){values, on_device});
    nz_gpu_download(range, on_device, sizeof *range);
}

/* A sum gets several lanes if its terms are contiguous, or if the GPU would otherwise be
 * underoccupied. */
static int choose_lane_bits(int64_t sums, int64_t terms, bool terms_adjacent) {
    int bits = 0;
    while (bits < NZ_THREAD_BITS && (int64_t)MIN_TERMS_PER_LANE << (bits + 1) <= terms &&
           (sums << bits < FULL_OCCUPANCY_THREADS || (terms_adjacent && bits < NZ_WARP_BITS)))
        bits++;
    return bits;
}

static void measure_vectors(const nz_contraction *c, int side, nz_bit_range *vectors) {
    NZ_SCOPED(nz_tiling_free) nz_tiling tiling = nz_make_tiling(c);
    tiling.extents.vectors[!side] = tiling.shape.vectors[!side] = 1;
    nz_tiling_fit(&tiling, nullptr, nullptr);
    int64_t count = tiling.extents.items * tiling.extents.vectors[side];
    tiling.bit_ranges[side] = nz_gpu_new(count, sizeof *vectors);
    while (nz_next_tile(&tiling)) {
        int64_t in_tile = tiling.tile.items * tiling.tile.vectors[side];
        nz_measure_vectors_args args = {
            tiling.tile, side,
            choose_lane_bits(in_tile, tiling.tile.terms, !tiling.tile.vectors_adjacent[side])};
        nz_gpu_run("nz_measure_vectors", in_tile << args.lane_bits, &args);
    }
    nz_gpu_download(vectors, tiling.bit_ranges[side], count * (int64_t)sizeof *vectors);
}

nz_status nz_cuda_measure_bit_range(const nz_contraction *c, int array, bool is_per_vector,
                                    nz_bit_range *ranges, nz_error *error) {
    if (is_per_vector)
        measure_vectors(c, array, ranges);
    else
        measure_array(nz_get_array(c, array), ranges);
    return nz_take_device_status(error);
}

static void run_direct(nz_tiling *tiling, bool only_kulisch) {
    const nz_contraction *c = tiling->c;
    int larger = c->values[NZ_A].count >= c->values[NZ_B].count ? NZ_A : NZ_B;
    nz_tiling_fit(tiling, nullptr, nullptr);
    while (nz_next_tile(tiling)) {
        int64_t outputs = nz_count_tile_outputs(&tiling->tile);
        int lane_bits = choose_lane_bits(outputs, tiling->tile.terms,
                                         nz_get_finest_stride(&c->terms, larger) == 1);
        nz_gpu_run("nz_direct", outputs << lane_bits,
                   &(nz_direct_args){tiling->tile, lane_bits, false, only_kulisch});
    }
}

static nz_gemm_type get_gemm_type(nz_algorithm algorithm) {
    return algorithm == NZ_ALGORITHM_INT8   ? NZ_GEMM_INT8
           : algorithm == NZ_ALGORITHM_BLAS ? NZ_GEMM_BINARY32
                                            : NZ_GEMM_BINARY64;
}

static int64_t pad_size(int64_t count) {
    return nz_ceil_div(count, NZ_GEMM_ALIGNMENT) * NZ_GEMM_ALIGNMENT;
}

static int64_t get_panel_bytes(const nz_panels_args *args, nz_extents shape, int side) {
    static const int sizes[] = {[NZ_GEMM_INT8] = 1, [NZ_GEMM_BINARY32] = 4, [NZ_GEMM_BINARY64] = 8};
    return shape.items * args->slices[side] * pad_size(shape.vectors[side]) *
           pad_size(shape.terms) * sizes[get_gemm_type(args->algorithm)];
}

static int64_t get_sums_bytes(const nz_panels_args *args, nz_extents shape) {
    return shape.items * args->slices[NZ_A] * pad_size(shape.vectors[NZ_A]) * args->slices[NZ_B] *
           pad_size(shape.vectors[NZ_B]) *
           (get_gemm_type(args->algorithm) == NZ_GEMM_BINARY64 ? 8 : 4);
}

static int64_t get_workspace_bytes(const void *args, nz_extents shape) {
    return get_panel_bytes(args, shape, NZ_A) + get_panel_bytes(args, shape, NZ_B) +
           get_sums_bytes(args, shape);
}

/* The minimum slice count that makes the last slice exact, up to three. */
static int count_slices(const nz_bit_range *bit_ranges, int64_t count, int second_bits) {
    double norm = 0;
    for (int64_t i = 0; i < count; i++)
        if (isfinite(bit_ranges[i].norm))
            norm = NZ_MAX(norm, bit_ranges[i].norm);
    int exponent = nz_get_first_slice_exponent(norm);
    return exponent <= 0 ? 1 : exponent <= second_bits ? 2 : 3;
}

static nz_panels_args plan_panels(const nz_contraction_plan *plan, nz_extents extents) {
    /* The residual of the first slice has a norm of at most sqrt(terms) / 2 LSBs of that slice. */
    nz_panels_args args = {.algorithm = plan->algorithm,
                           .slices = {1, 1},
                           .second_bits = NZ_SLICE_BITS - ilogb(sqrt((double)extents.terms))};
    for (int side = NZ_A; side <= NZ_B; side++)
        if (plan->algorithm == NZ_ALGORITHM_INT8)
            args.slices[side] = plan->digits[side];
        else if (plan->algorithm == NZ_ALGORITHM_OZAKI)
            args.slices[side] = count_slices(
                plan->vector_ranges[side], extents.items * extents.vectors[side], args.second_bits);
    return args;
}

static void multiply_tile(const nz_tiling *tiling, void *panels[2], nz_panels_args *args) {
    const nz_tile *tile = &tiling->tile;
    args->tile = *tile;
    for (int side = NZ_A; side <= NZ_B; side++)
        args->padded[side] = pad_size(tile->vectors[side]);
    int64_t chunk = pad_size(tiling->shape.terms);
    for (args->first_term = 0; args->first_term < tile->terms; args->first_term += chunk) {
        args->padded_terms = pad_size(NZ_MIN(chunk, tile->terms - args->first_term));
        for (args->side = NZ_A; args->side <= NZ_B; args->side++) {
            args->panel = panels[args->side];
            nz_gpu_run("nz_pack",
                       tile->items * nz_ceil_div(args->padded[args->side], NZ_TRANSPOSE_TILE_SIZE) *
                           nz_ceil_div(args->padded_terms, NZ_TRANSPOSE_TILE_SIZE) * NZ_THREADS,
                       args);
        }
        nz_gpu_gemm(&(nz_gemm){get_gemm_type(args->algorithm), (int)tile->items,
                               (int)(args->slices[NZ_A] * args->padded[NZ_A]),
                               (int)(args->slices[NZ_B] * args->padded[NZ_B]),
                               (int)args->padded_terms, panels[NZ_A], panels[NZ_B], args->sums,
                               args->first_term > 0});
    }
}

static void run_panels(nz_tiling *tiling, const nz_contraction_plan *plan) {
    nz_panels_args args = plan_panels(plan, tiling->extents);
    for (int side = NZ_A; side <= NZ_B; side++) {
        tiling->tile.operand_ranges[side] = plan->operand_ranges[side];
        if (plan->vector_ranges[side])
            tiling->bit_ranges[side] = nz_gpu_new_copy(
                plan->vector_ranges[side], tiling->extents.items * tiling->extents.vectors[side],
                sizeof(nz_bit_range));
    }
    tiling->shape.items = NZ_MIN(tiling->shape.items, NZ_MAX_GEMM_BATCH);
    nz_tiling_fit(tiling, get_workspace_bytes, &args);
    NZ_SCOPED(nz_gpu_cleanup)
    void *rows = nz_gpu_new(get_panel_bytes(&args, tiling->shape, NZ_A), 1);
    NZ_SCOPED(nz_gpu_cleanup)
    void *columns = nz_gpu_new(get_panel_bytes(&args, tiling->shape, NZ_B), 1);
    NZ_SCOPED(nz_gpu_cleanup)
    void *sums = args.sums = nz_gpu_new(get_sums_bytes(&args, tiling->shape), 1);
    /* Per-operand bit ranges are used only if they prove every sum exact. */
    bool may_need_recompute = plan->vector_ranges[NZ_A] && (plan->algorithm == NZ_ALGORITHM_DGEMM ||
                                                            plan->algorithm == NZ_ALGORITHM_OZAKI);
    while (nz_next_tile(tiling)) {
        multiply_tile(tiling, (void *[]){rows, columns}, &args);
        nz_gpu_run("nz_finish", nz_count_tile_outputs(&args.tile), &args);
        if (may_need_recompute)
            nz_gpu_run("nz_direct", nz_count_tile_outputs(&args.tile),
                       &(nz_direct_args){.tile = args.tile, .only_unresolved = true});
    }
}

void nz_contract_in_core(const nz_contraction *c, const nz_contraction_plan *plan,
                         const int64_t *output_indices) {
    NZ_SCOPED(nz_tiling_free) nz_tiling tiling = nz_make_tiling(c);
    if (plan->algorithm == NZ_ALGORITHM_SIMULATED)
        nz_cuda_simulate_sums(c, output_indices);
    else if (plan->algorithm == NZ_ALGORITHM_DIRECT || plan->algorithm == NZ_ALGORITHM_KULISCH)
        run_direct(&tiling, plan->algorithm == NZ_ALGORITHM_KULISCH);
    else
        run_panels(&tiling, plan);
}

nz_status nz_cuda_contract(const nz_contraction *c, const nz_contraction_plan *plan, bool *,
                           nz_error *error) {
    if (!c->result->on_device)
        return nz_contract_out_of_core(c, plan, error);
    nz_contract_in_core(c, plan, nullptr);
    return nz_take_device_status(error);
}
