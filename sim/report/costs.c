/* The bits that a format is charged for. */
#include "report/summary.h"

#include <math.h>
#include <string.h>

static bool is_quantized(const nz_role_result *role) {
    return *role->spec && strcmp(role->spec, "none") != 0;
}

/* The roles whose bits count. */
typedef struct {
    bool input, weight, accumulator;
    bool weighs_by_size; /* else the input and the weight count equally */
} cost_model;

static cost_model choose_cost_model(const nz_summary_plan *plan) {
    const nz_cost cost = plan->selection.cost;
    cost_model model = {cost == NZ_COST_INPUT, cost == NZ_COST_WEIGHT, cost == NZ_COST_ACCUMULATOR,
                        cost == NZ_COST_STORAGE};
    if (cost != NZ_COST_OPERANDS && cost != NZ_COST_STORAGE)
        return model;
    for (int64_t i = 0; i < plan->member_count; i++) {
        model.input |= is_quantized(&plan->members[i].row->point.input);
        model.weight |= is_quantized(&plan->members[i].row->point.weight);
    }
    if (!model.input && !model.weight)
        model.input = model.weight = true;
    return model;
}

/* Extended precision makes the mean of equal numbers exact, which preserves ties. */
typedef struct {
    long double sum, weight;
} weighted_mean;

static void add_to_mean(weighted_mean *mean, long double value, long double weight) {
    if (weight > 0 && !isnan(value)) {
        mean->sum += value * weight;
        mean->weight += weight;
    }
}

/* A role's bits are a mean over its values in all the group's points. NaN if it has none. */
static double compute_bits(const nz_group *group, cost_model model) {
    weighted_mean roles[3] = {}, total = {};
    for (int64_t i = 0; i < group->count; i++) {
        const nz_point *point = &group->members[i].row->point;
        add_to_mean(&roles[0], point->input.bits, model.input ? point->input.stats.count : 0);
        add_to_mean(&roles[1], point->weight.bits, model.weight ? point->weight.stats.count : 0);
        add_to_mean(&roles[2], point->sums.bits, model.accumulator);
    }
    for (const weighted_mean *role = roles; role < roles + NZ_COUNT(roles); role++)
        if (role->weight > 0)
            add_to_mean(&total, role->sum / role->weight, model.weighs_by_size ? role->weight : 1);
    return total.weight > 0 ? (double)(total.sum / total.weight) : (double)NAN;
}

void nz_compute_costs(nz_summary_plan *plan) {
    const cost_model model = choose_cost_model(plan);
    for (nz_group *group = plan->groups; group < plan->groups + plan->group_count; group++) {
        group->row.bits = compute_bits(group, model);
        group->row.input_bits = compute_bits(group, (cost_model){.input = true});
        group->row.weight_bits = compute_bits(group, (cost_model){.weight = true});
    }
}
