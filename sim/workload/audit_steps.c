#include "workload/audit_steps.h"

#include "base/scope.h"

#include <float.h>
#include <string.h>

typedef struct {
    const nz_accumulator_config *config;
    int64_t output;
    nz_audit_term *terms;
    nz_oracle oracles[NZ_STAGES];
} accumulator_model;

static void close_model(accumulator_model *m) {
    for (int stage = 0; stage < NZ_STAGES; stage++)
        nz_oracle_close(&m->oracles[stage]);
}

/* x as a term: x * 1. */
static nz_audit_term make_term(double x) {
    return (nz_audit_term){x, 1};
}

void nz_audit_multiply(mpfr_ptr product, nz_audit_term term) {
    MPFR_DECL_INIT(a, DBL_MANT_DIG);
    MPFR_DECL_INIT(b, DBL_MANT_DIG);
    mpfr_set_d(a, term.a, MPFR_RNDN);
    mpfr_set_d(b, term.b, MPFR_RNDN);
    mpfr_mul(product, a, b, MPFR_RNDN);
}

/* The oracle takes binary64, so the sum is truncated to that, with a sticky last bit. */
static double add_with_sticky_bit(nz_audit_term x, nz_audit_term y) {
    NZ_REF_NUMBER(first);
    NZ_REF_NUMBER(second);
    NZ_REF_NUMBER(sum);
    nz_audit_multiply(first, x);
    nz_audit_multiply(second, y);
    bool inexact = mpfr_add(sum, first, second, MPFR_RNDZ) != 0;
    double truncated = mpfr_get_d(sum, MPFR_RNDZ);
    uint64_t bits;
    memcpy(&bits, &truncated, sizeof bits);
    bits |= isfinite(truncated) && (inexact || mpfr_cmp_d(sum, truncated) != 0);
    memcpy(&truncated, &bits, sizeof truncated);
    return truncated;
}

/* Rounds x in two's complement arithmetic, which drops the high bits. */
static double round_and_wrap(const nz_stage *stage, nz_oracle_mode mode, double x) {
    if (!isfinite(x))
        return isnan(x) ? x : x > 0 ? stage->largest : stage->lowest;
    double quotient = nz_ref_quotient(fmod(x, stage->modulus), stage->quantum);
    double steps = nz_oracle_round_to_integer(stage->format, quotient, mode);
    double code_count = stage->modulus / stage->quantum;
    double code = fmod(steps - stage->lowest / stage->quantum + code_count, code_count);
    return stage->lowest + code * stage->quantum;
}

/* Each output has a Philox stream, with a counter range for each stage. A call's four words serve
 * four events in turn, and then four more with the next byte or two, if random_bits allows. */
static uint32_t get_random_word(const accumulator_model *m, int stage, int64_t event) {
    int random_bits = m->config->stages[stage].random_bits;
    int field = random_bits > 16 ? 32 : random_bits > 8 ? 16 : 8, events_per_call = 128 / field;
    uint64_t call = (uint64_t)(stage * nz_ref_power_of_two(60) + event / events_per_call);
    uint64_t key = m->config->key, output = (uint64_t)m->output;
    philox4x32_ctr_t counter = {
        {(uint32_t)call, (uint32_t)(call >> 32), (uint32_t)output, (uint32_t)(output >> 32)}};
    philox4x32_ctr_t words =
        philox4x32_R(7, counter, ((philox4x32_key_t){{(uint32_t)key, (uint32_t)(key >> 32)}}));
    return words.v[event % 4] << event % events_per_call / 4 * field;
}

/* x + y, rounded once. A high random value rounds up, which for a negative sum is toward zero. */
static double add_and_round(accumulator_model *m, int stage_index, int64_t event, nz_audit_term x,
                            nz_audit_term y) {
    const nz_stage *stage = &m->config->stages[stage_index];
    double sum = add_with_sticky_bit(x, y);
    uint32_t word = stage->rounding == NZ_STOCHASTIC ? get_random_word(m, stage_index, event) : 0;
    nz_oracle_mode mode = {stage->rounding, sum < 0 ? ~word : word};
    if (stage->modulus > 0)
        return round_and_wrap(stage, mode, sum);
    return nz_oracle_round(&m->oracles[stage_index], sum, &NZ_UNSCALED_CONTEXT, mode).value;
}

static double sum_sequentially(accumulator_model *m, double sum, int64_t first, int64_t end) {
    for (int64_t i = first; i < end && !nz_is_interrupted(); i++)
        sum = add_and_round(m, NZ_SUM_STAGE, i, make_term(sum), m->terms[i]);
    return sum;
}

/* Sums level by level. A subtree's sum replaces its first term. */
static double sum_pairwise(accumulator_model *m, double sum, int64_t first, int64_t end) {
    nz_audit_term *nodes = m->terms;
    for (int64_t width = 1; first + width < end; width *= 2)
        for (int64_t right = first + width; right < end && !nz_is_interrupted(); right += 2 * width)
            nodes[right - width] = make_term(
                add_and_round(m, NZ_SUM_STAGE, right, nodes[right - width], nodes[right]));
    return first < end ? add_and_round(m, NZ_SUM_STAGE, first, nodes[first], make_term(sum)) : sum;
}

static int get_exponent(double x, double lowest_binade) {
    return ilogb(fmax(fabs(x), lowest_binade));
}

static void add_truncated(mpfr_ptr total, nz_audit_term term, long lsb_exponent) {
    NZ_REF_NUMBER(scaled);
    nz_audit_multiply(scaled, term);
    mpfr_div_2si(scaled, scaled, lsb_exponent, MPFR_RNDN);
    mpfr_trunc(scaled, scaled);
    mpfr_add(total, total, scaled, MPFR_RNDN);
}

/* `half` is 0 or 1 for the two groups of a widened step, and else -1. */
static double sum_group(accumulator_model *m, double sum, int64_t first, int64_t end, int half) {
    const nz_accumulator_config *config = m->config;
    int largest = sum != 0 && isfinite(sum) ? get_exponent(sum, config->lowest_sum_binade) : -4000;
    for (int64_t i = first; i < end; i++) {
        nz_audit_term term = m->terms[i];
        bool member = half < 0 || (i - first) % 4 / 2 == half;
        if (member && term.a != 0 && term.b != 0 && isfinite(term.a) && isfinite(term.b))
            largest = NZ_MAX(largest, get_exponent(term.a, config->lowest_binades[0]) +
                                          get_exponent(term.b, config->lowest_binades[1]));
    }
    long lsb_exponent = largest - config->fraction_bits;
    NZ_REF_NUMBER(total);
    mpfr_set_zero(total, 1);
    add_truncated(total, make_term(sum), lsb_exponent);
    for (int64_t i = first; i < end; i++)
        if (half < 0 || (i - first) % 4 / 2 == half)
            add_truncated(total, m->terms[i], lsb_exponent);
    mpfr_mul_2si(total, total, lsb_exponent, MPFR_RNDN);
    return add_and_round(m, NZ_SUM_STAGE, first, make_term(mpfr_get_d(total, MPFR_RNDN)),
                         make_term(0));
}

static double sum_on_tensor_core(accumulator_model *m, double sum, int64_t first, int64_t end) {
    bool widened = m->config->order == NZ_IN_WIDENED_GROUPS;
    for (int64_t size = widened ? 32 : m->config->group; first < end && !nz_is_interrupted();
         first += size) {
        int64_t stop = NZ_MIN(first + size, end);
        if (widened) {
            double both = sum_group(m, sum_group(m, 0, first, stop, 0), first, stop, 1);
            sum = add_and_round(m, NZ_MERGE_STAGE, first, make_term(sum), make_term(both));
        } else {
            sum = sum_group(m, sum, first, stop, -1);
        }
    }
    return sum;
}

nz_status nz_model_sum(const nz_accumulator_config *config, int64_t output, nz_audit_term *terms,
                       int64_t count, const double *bias, double *sum, nz_error *error) {
    NZ_SCOPED(close_model) accumulator_model m = {config, output, .terms = terms};
    for (int stage = 0; stage < NZ_STAGES; stage++)
        if (config->stages[stage].format)
            NZ_TRY(nz_oracle_open(config->stages[stage].format, &m.oracles[stage], error));
    for (int64_t i = 0;
         config->stages[NZ_PRODUCT_STAGE].format && i < count && !nz_is_interrupted(); i++)
        terms[i] = make_term(add_and_round(&m, NZ_PRODUCT_STAGE, i, terms[i], make_term(0)));
    auto continue_sum = config->order == NZ_SEQUENTIAL ? sum_sequentially
                        : config->order == NZ_PAIRWISE ? sum_pairwise
                                                       : sum_on_tensor_core;
    int64_t chunk = config->chunk;
    int bias_stage = chunk ? NZ_OUTER_STAGE : NZ_MERGE_STAGE;
    *sum = bias ? add_and_round(&m, bias_stage, count, make_term(*bias), make_term(0)) : 0;
    if (chunk == 0)
        *sum = continue_sum(&m, *sum, 0, count);
    for (int64_t i = 0; chunk > 0 && i * chunk < count && !nz_is_interrupted(); i++) {
        double chunk_sum = continue_sum(&m, 0, i * chunk, NZ_MIN((i + 1) * chunk, count));
        *sum = add_and_round(&m, NZ_OUTER_STAGE, i, make_term(*sum), make_term(chunk_sum));
    }
    return NZ_OK;
}
