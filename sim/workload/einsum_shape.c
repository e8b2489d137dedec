/* An einsum's contraction order, and the block placement of its operands. */
#include "workload/shapes.h"

#include <math.h>

nz_tensor nz_get_einsum_result_shape(const nz_einsum_shape *einsum, int step) {
    const nz_subscripts *subscripts = &einsum->subscripts[einsum->operands + step];
    int64_t shape[NZ_MAX_RANK];
    for (int axis = 0; axis < subscripts->rank; axis++)
        shape[axis] = einsum->sizes[subscripts->labels[axis]];
    return nz_tensor_view(nullptr, NZ_F64, subscripts->rank, shape);
}

typedef struct {
    int pair[2];
    nz_subscripts result;
    double size, terms; /* an empty axis counts as 1; `size` is infinite if the rank is too high */
} candidate;

/* `uses` counts, for each label, the unconsumed tensors that have it, and the output. */
static candidate evaluate_pair(const nz_einsum_shape *einsum, const int *uses, int a, int b) {
    candidate c = {{a, b}, {0}, 1, 1};
    int pair_uses[NZ_LABELS] = {}, order[2 * NZ_MAX_RANK], count = 0;
    for (int side = 0; side < 2 && c.pair[side] >= 0; side++) {
        const nz_subscripts *subscripts = &einsum->subscripts[c.pair[side]];
        for (int axis = 0; axis < subscripts->rank; axis++) {
            int label = subscripts->labels[axis];
            if (nz_find_label_axis(subscripts, label) == axis && pair_uses[label]++ == 0)
                order[count++] = label;
        }
    }
    for (int i = 0; i < count; i++) {
        double size = (double)NZ_MAX(einsum->sizes[order[i]], 1);
        if (uses[order[i]] == pair_uses[order[i]]) {
            c.terms *= size;
        } else if (c.result.rank < NZ_MAX_RANK) {
            c.result.labels[c.result.rank++] = (uint8_t)order[i];
            c.size *= size;
        } else {
            c.size = INFINITY;
        }
    }
    return c;
}

static void count_uses(const nz_subscripts *subscripts, int change, int *uses) {
    for (int axis = 0; axis < subscripts->rank; axis++)
        if (nz_find_label_axis(subscripts, subscripts->labels[axis]) == axis)
            uses[subscripts->labels[axis]] += change;
}

/* Greedy choice: the pair with the smallest result; then the one with the most terms; then the
 * first. */
static candidate find_best_pair(const nz_einsum_shape *einsum, const int *uses,
                                const bool *consumed) {
    int tensors = einsum->operands + einsum->steps;
    if (tensors == 1)
        return evaluate_pair(einsum, uses, 0, -1);
    candidate best = {.pair = {-1, -1}};
    for (int a = 0; a < tensors; a++)
        for (int b = a + 1; !consumed[a] && b < tensors; b++) {
            if (consumed[b])
                continue;
            candidate c = evaluate_pair(einsum, uses, a, b);
            if (best.pair[0] < 0 || c.size < best.size ||
                (c.size == best.size && c.terms > best.terms))
                best = c;
        }
    return best;
}

static nz_status order_pairs(nz_einsum_shape *einsum, const nz_subscripts *output,
                             nz_error *error) {
    int uses[NZ_LABELS] = {}, steps = NZ_MAX(einsum->operands - 1, 1);
    bool consumed[2 * NZ_MAX_OPERANDS] = {};
    count_uses(output, 1, uses);
    for (int i = 0; i < einsum->operands; i++)
        count_uses(&einsum->subscripts[i], 1, uses);
    for (; einsum->steps < steps; einsum->steps++) {
        candidate best = find_best_pair(einsum, uses, consumed);
        if (best.size > (double)NZ_MAX_TERMS || best.terms > (double)NZ_MAX_TERMS)
            return nz_bad_input(error,
                                "pair %d has %.0f outputs of %.0f terms: expected at most %d axes, "
                                "2^48 values and 2^48 terms",
                                einsum->steps, best.size, best.terms, NZ_MAX_RANK);
        einsum->max_reduction_size = NZ_MAX(einsum->max_reduction_size, (int64_t)best.terms);
        einsum->product_count += best.size * best.terms;
        for (int side = 0; side < 2; side++) {
            int tensor = einsum->pairs[einsum->steps][side] = best.pair[side];
            if (tensor >= 0) {
                consumed[tensor] = true;
                count_uses(&einsum->subscripts[tensor], -1, uses);
            }
        }
        count_uses(&best.result, 1, uses);
        einsum->subscripts[einsum->operands + einsum->steps] =
            einsum->steps == steps - 1 ? *output : best.result;
    }
    return NZ_OK;
}

/* Blocks run along `shared_label`, or else along the operand's own last contracted axis. */
static nz_placement make_placement(const nz_subscripts *operand, const nz_subscripts *output,
                                   int shared_label) {
    nz_placement placement = NZ_LAST_AXIS;
    int shared_axis = -1;
    for (int axis = 0; axis < operand->rank; axis++) {
        if (nz_find_label_axis(output, operand->labels[axis]) >= 0)
            continue;
        if (!placement.reduced)
            placement.tile_axis = axis;
        placement.reduced |= UINT32_C(1) << axis;
        placement.axis = axis;
        if (operand->labels[axis] == shared_label)
            shared_axis = axis;
    }
    if (shared_axis >= 0)
        placement.axis = shared_axis;
    return placement;
}

static nz_status check_bias(const nz_tensor *bias, const nz_tensor *output, nz_error *error) {
    bool fits = bias->rank <= output->rank;
    for (int back = 1; fits && back <= bias->rank; back++) {
        int64_t size = bias->shape[bias->rank - back];
        fits = size == 1 || size == output->shape[output->rank - back];
    }
    if (!fits)
        return nz_bad_input(error, "the bias %s does not broadcast to the output %s",
                            nz_shape_to_text(bias).chars, nz_shape_to_text(output).chars);
    return NZ_OK;
}

static nz_status resolve_einsum(const char *equation, const nz_operands *operands,
                                nz_workload_shape *shape, nz_error *error) {
    nz_einsum_shape *einsum = &shape->einsum;
    *einsum = (nz_einsum_shape){};
    nz_subscripts output;
    NZ_TRY(nz_read_equation(equation, operands, einsum, &output, error));
    NZ_TRY(order_pairs(einsum, &output, error));
    shape->output = nz_get_einsum_result_shape(einsum, einsum->steps - 1);
    nz_placement first = make_placement(&einsum->subscripts[0], &output, -1);
    int shared_label = first.reduced ? einsum->subscripts[0].labels[first.axis] : -1;
    for (int i = 0; i < einsum->operands; i++)
        shape->placements[i] = make_placement(&einsum->subscripts[i], &output, shared_label);
    return operands->bias ? check_bias(operands->bias, &shape->output, error) : NZ_OK;
}

nz_status nz_resolve_einsum(const char *equation, const nz_operands *operands,
                            nz_workload_shape *shape, nz_error *error) {
    if (!equation)
        return nz_bad_input(error, "needs an equation, such as \"mk,kn->mn\"");
    return nz_add_error_context(resolve_einsum(equation, operands, shape, error), error, "'%.200s'",
                                equation);
}
