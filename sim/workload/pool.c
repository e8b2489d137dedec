/* Pools. For a simulated accumulator, the windows along each axis form runs of equal size and
 * spacing, and one run from each axis makes one contraction with the scalar 1. */
#include "backend/memory.h"
#include "workload/audit.h"
#include "workload/operation.h"

typedef struct {
    int64_t count; /* outputs */
    int64_t spacing;
    nz_window window; /* the first */
} window_run;

static window_run find_window_run(const nz_pool_shape *shape, int axis, int64_t first) {
    const nz_pool_span *span = &shape->spans[axis];
    window_run r = {1, .window = nz_get_pool_window(span, shape->exclude_pad, first)};
    for (; first + r.count < span->output; r.count++) {
        nz_window next = nz_get_pool_window(span, shape->exclude_pad, first + r.count);
        r.spacing = r.count == 1 ? next.start - r.window.start : r.spacing;
        if (next.count != r.window.count || next.divisor_factor != r.window.divisor_factor ||
            next.start != r.window.start + r.count * r.spacing)
            break;
    }
    return r;
}

/* Runs every combination of window runs along the axes from `axis`. `outer` has the loops of the
 * earlier axes, and `step` the strides of the last of them. */
static nz_status average_runs(const nz_pool_shape *shape, int axis, const nz_contraction *outer,
                              nz_loop step, const nz_contraction_plan *plan, nz_error *error) {
    if (axis == NZ_MAX_SPATIAL)
        return nz_get_backend()->contract(outer, plan, &(bool){false}, error);
    const int64_t in = step.stride[NZ_A] /= shape->spans[axis].input;
    const int64_t out = step.stride[NZ_OUT] /= shape->spans[axis].output;
    for (int64_t first = 0; first < shape->spans[axis].output;) {
        const window_run r = find_window_run(shape, axis, first);
        nz_contraction c = *outer;
        nz_add_output_loop(&c, (nz_loop){r.count, {[NZ_A] = r.spacing * in, [NZ_OUT] = out}});
        nz_add_term_loop(&c, (nz_loop){r.window.count, {[NZ_A] = in}});
        c.values[NZ_A] = nz_offset_values(c.values[NZ_A], r.window.start * in);
        c.out += first * out;
        c.divisor *= shape->divisor ? 1 : r.window.divisor_factor;
        NZ_TRY(average_runs(shape, axis + 1, &c, step, plan, error));
        first += r.count;
    }
    return NZ_OK;
}

/* The input may have a factor for each channel. */
static nz_status simulate_pool(const nz_operation *operation, const nz_tensor *result,
                               nz_error *error) {
    const nz_pool_shape *shape = &operation->shape->pool;
    const nz_operand *input = operation->operands[0];
    NZ_SCOPED(nz_free_operand_pair)
    nz_operand operands[] = {
        {nz_tensor_borrow(&input->values), .factors = nz_tensor_borrow(&input->factors)},
        {.values = nz_tensor_view(&(float){1}, NZ_F32, 0, nullptr)}};
    NZ_TRY(nz_tensor_move_like(result, &operands[NZ_B].values, error));
    nz_contraction c = nz_make_contraction(operation, operands, nullptr, result);
    c.divisor = shape->divisor ? shape->divisor : 1;
    nz_loop step = {};
    for (int axis = 0; axis < 2; axis++) {
        step = (nz_loop){result->shape[axis],
                         {[NZ_A] = input->values.strides[axis],
                          [NZ_A_FACTOR] = nz_get_broadcast_stride(&input->factors, axis),
                          [NZ_OUT] = result->strides[axis]}};
        nz_add_output_loop(&c, step);
    }
    nz_contraction_plan plan = {};
    NZ_TRY(nz_plan_contraction(&c, NZ_ALGORITHM_BIT(SIMULATED),
                               nz_get_tensor_backend(result)->measure_bit_range, &plan, error));
    nz_text_add(operation->route, "%s", nz_get_algorithm_name(&plan));
    return average_runs(shape, 0, &c, step, &plan, error);
}

static nz_status compute_pool(const nz_operation *operation, const nz_tensor *result,
                              nz_error *error) {
    if (operation->simulation)
        return simulate_pool(operation, result, error);
    const nz_operand *input = operation->operands[0];
    nz_pool_request request = {&operation->shape->pool, &input->values, result,
                               .factors = &input->factors};
    NZ_TRY(nz_get_backend()->pool_tensor(&request, error));
    nz_text_add(operation->route, "%s",
                request.shape->maximum   ? "maximum"
                : request.used_intervals ? "enclosed"
                                         : "direct");
    return NZ_OK;
}

/* Whether factors are constant along a row, or for a simulated accumulator, over a channel. */
static bool can_keep_factors(const nz_tensor *factors, bool is_simulated) {
    bool is_constant = true;
    for (int axis = is_simulated ? 2 : factors->rank - 1; axis < factors->rank; axis++)
        is_constant &= factors->shape[axis] == 1;
    return is_constant;
}

nz_status nz_run_pool(const nz_operation *operation, nz_tensor *result, nz_error *error) {
    const nz_tensor *shape = &operation->shape->output;
    const nz_operand *input = operation->operands[0];
    NZ_TRY(nz_tensor_new_like(&input->values, NZ_F64, shape->rank, shape->shape, result, error));
    if (nz_tensor_count(result) == 0) {
        nz_text_add(operation->route, "empty");
        return NZ_OK;
    }
    nz_operation prepared = *operation;
    NZ_SCOPED(nz_operand_free) nz_operand scaled = {};
    if (input->factors.data && !can_keep_factors(&input->factors, operation->simulation)) {
        NZ_TRY(nz_tensor_new_copy(&input->values, (nz_copy_options){.factors = &input->factors},
                                  NZ_F64, &scaled.values, error));
        prepared.operands[0] = &scaled;
    }
    NZ_TRY(compute_pool(&prepared, result, error));
    return nz_audit_pool(&prepared, result, error);
}
