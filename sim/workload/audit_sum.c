#include "workload/audit_sum.h"

#include "backend/backend.h"
#include "backend/gather.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "workload/audit_steps.h"

#include <float.h>
#include <stdckdint.h>

/* Products of binary64 numbers have bits from 2^-2148 to 2^2047; the other bits hold carries. */
constexpr int TOTAL_BITS = 4352;
constexpr int TERMS_PER_POLL = 1024;

double nz_audit_get_element(const nz_tensor *tensor, const int64_t *index) {
    int64_t flat = 0;
    for (int axis = 0; axis < tensor->rank; axis++)
        flat = flat * tensor->shape[axis] + (tensor->shape[axis] > 1 ? index[axis] : 0);
    return nz_gather_value(tensor, flat);
}

typedef struct {
    const nz_audit_reduction *reduction;
    int64_t count, read_count, counters[2 * NZ_MAX_RANK];
    double values[2], scales[2]; /* each operand's last element is value * scale */
    bool is_scaled;
} term_iterator;

static void read_element(term_iterator *terms, int side) {
    const nz_operand *operand = terms->reduction->operands[side];
    int64_t index[NZ_MAX_RANK];
    bool is_padding = false;
    for (int axis = 0; axis < operand->values.rank; axis++) {
        const nz_audit_axis *map = &terms->reduction->axes[side][axis];
        int64_t position = map->origin + map->step * terms->counters[map->loop];
        if (map->dilation > 1)
            position = position % map->dilation == 0 ? position / map->dilation : -1;
        bool is_inside = position >= 0 && position < operand->values.shape[axis];
        index[axis] = is_inside ? position : 0;
        is_padding |= !is_inside;
    }
    terms->values[side] = is_padding ? 0 : nz_audit_get_element(&operand->values, index);
    if (operand->factors.data && (!is_padding || nz_tensor_count(&operand->values) > 0)) {
        terms->scales[side] = nz_audit_get_element(&operand->factors, index);
        terms->is_scaled = true;
    }
}

/* Returns false after the last term, or early if the call is interrupted. */
static bool read_term(term_iterator *terms) {
    const nz_audit_reduction *r = terms->reduction;
    if (terms->read_count == terms->count ||
        ((terms->read_count + 1) % TERMS_PER_POLL == 0 && nz_is_interrupted()))
        return false;
    for (int side = 0; side < 2 && r->operands[side]; side++)
        read_element(terms, side);
    for (int loop = r->loop_count - 1; loop >= 0 && ++terms->counters[loop] == r->loop_sizes[loop];
         loop--)
        terms->counters[loop] = 0;
    terms->read_count++;
    return true;
}

typedef struct {
    double value;
    double tolerance; /* 0 where the output must have the same bits */
    bool may_overflow, is_out_of_memory;
} expected_output;

/* IEEE 754's `maximum`: NaN propagates, and +0 exceeds -0. */
static expected_output compute_maximum(term_iterator *terms) {
    double maximum = terms->reduction->bias;
    while (read_term(terms)) {
        double x = terms->values[0] * terms->scales[0];
        if (isnan(x) || x > maximum || (x == maximum && !signbit(x)))
            maximum = x;
    }
    return (expected_output){.value = maximum};
}

/* Rounds (sum + bias) / divisor once. A quotient that is not a binary64 tie is far enough from one
 * that double rounding is harmless. */
static double round_sum(mpfr_ptr sum, double bias, int64_t divisor) {
    MPFR_DECL_INIT(quotient, TOTAL_BITS + 128);
    mpfr_add_d(sum, sum, bias, MPFR_RNDN);
    mpfr_div_d(quotient, sum, divisor ? (double)divisor : 1, MPFR_RNDN);
    return mpfr_zero_p(quotient) ? 0 : mpfr_get_d(quotient, MPFR_RNDN);
}

/* The operands' scales are constant along the loops. They apply after the sum, and so does the
 * bias if there are any. */
static expected_output compute_simulated_sum(term_iterator *terms, int64_t output) {
    const nz_audit_reduction *r = terms->reduction;
    NZ_SCOPED(nz_buffer_cleanup)
    nz_audit_term *stored = nz_buffer_new(terms->count, sizeof *stored);
    while (stored && read_term(terms))
        stored[terms->read_count - 1] = (nz_audit_term){terms->values[0], terms->values[1]};
    const double *initial = r->has_bias && !terms->is_scaled ? &r->bias : nullptr;
    double sum;
    if (!stored ||
        nz_model_sum(r->config, output, stored, terms->read_count, initial, &sum, nullptr) != NZ_OK)
        return (expected_output){.is_out_of_memory = true};
    MPFR_DECL_INIT(total, TOTAL_BITS);
    nz_audit_multiply(total, (nz_audit_term){sum, terms->scales[0] * terms->scales[1]});
    return (expected_output){.value = round_sum(total, initial ? 0 : r->bias, r->divisor)};
}

static expected_output compute_exact_sum(term_iterator *terms) {
    const nz_audit_reduction *r = terms->reduction;
    MPFR_DECL_INIT(total, TOTAL_BITS);
    NZ_REF_NUMBER(subtotal); /* takes each product that it can add exactly, which is faster */
    NZ_REF_NUMBER(product);
    NZ_REF_NUMBER(next);
    mpfr_set_zero(total, 1);
    mpfr_set_zero(subtotal, 1);
    double magnitude = 0;
    while (read_term(terms)) {
        nz_audit_term term = {terms->values[0] * terms->scales[0],
                              terms->values[1] * terms->scales[1]};
        if (r->blas)
            term = (nz_audit_term){nz_oracle_round_to_type(term.a, NZ_F32),
                                   nz_oracle_round_to_type(term.b, NZ_F32)};
        if ((term.a == 0 || term.b == 0) && isfinite(term.a + term.b))
            continue;
        magnitude += fabs(term.a * term.b);
        nz_audit_multiply(product, term);
        bool is_exact = mpfr_add(next, subtotal, product, MPFR_RNDN) == 0;
        if (!is_exact)
            mpfr_add(total, total, subtotal, MPFR_RNDN);
        mpfr_swap(subtotal, is_exact ? next : product);
    }
    mpfr_add(total, total, subtotal, MPFR_RNDN);
    expected_output expected = {.value = round_sum(total, r->bias, r->divisor)};
    if (r->blas) {
        /* In any order a product undergoes at most `count` roundings, and may underflow once. */
        double roundings = (double)terms->count + 1, growth = exp(roundings * 0x1p-24);
        double error = expm1(roundings * 0x1p-24) * magnitude + roundings * growth * 0x1p-149;
        expected.tolerance = error + (fabs(expected.value) + error) * 0x1p-51;
        expected.may_overflow = !(magnitude * growth < (double)FLT_MAX);
    }
    return expected;
}

typedef struct {
    nz_audit_definition *define;
    const void *context;
    const nz_tensor *result;
    const int64_t *indices;
    int count;
    double actual[NZ_AUDITED_OUTPUTS];
    expected_output expected[NZ_AUDITED_OUTPUTS];
} audit_sample;

static expected_output compute_expected(const audit_sample *s, int64_t output) {
    int64_t index[NZ_MAX_RANK] = {}, rest = output;
    for (int axis = s->result->rank - 1; axis >= 0; rest /= s->result->shape[axis--])
        index[axis] = rest % s->result->shape[axis];
    nz_audit_reduction r = s->define(s->context, index);
    term_iterator terms = {&r, .count = 1, .values = {1, 1}, .scales = {1, 1}};
    for (int loop = 0; loop < r.loop_count; loop++)
        (void)ckd_mul(&terms.count, terms.count, r.loop_sizes[loop]); /* wraps only before a 0 */
    return r.is_maximum ? compute_maximum(&terms)
           : r.config   ? compute_simulated_sum(&terms, output)
                        : compute_exact_sum(&terms);
}

static void compute_sample(void *context) {
    audit_sample *s = context;
    bool is_parallel =
        nz_get_tensor_backend(s->result)->capabilities.allows_worker_calls && mpfr_buildopt_tls_p();
    NZ_PARALLEL_TASKS (i, s->count, NZ_STATIC, is_parallel) {
        s->expected[i] = compute_expected(s, s->indices[i]);
        s->actual[i] = nz_gather_value(s->result, s->indices[i]);
    }
}

static bool matches_expected(double output, expected_output expected) {
    if (expected.may_overflow && !isfinite(output))
        return true;
    if (isfinite(expected.value) && expected.tolerance > 0)
        return fabs(output - expected.value) <= expected.tolerance;
    return nz_are_identical(output, expected.value);
}

nz_status nz_audit_outputs(nz_audit_definition *define, const void *context,
                           const nz_tensor *result, const int64_t *indices, int count,
                           nz_error *error) {
    audit_sample s = {define, context, result, indices, .count = count};
    NZ_TRY(nz_run_with_gather(compute_sample, &s, error));
    NZ_TRY(nz_check_interrupt(error));
    for (int i = 0; i < count; i++) {
        if (s.expected[i].is_out_of_memory)
            return nz_out_of_memory(error);
        if (!matches_expected(s.actual[i], s.expected[i]))
            return nz_failed(error, "the audit failed: output %lld is %a, but MPFR gives %a",
                             (long long)indices[i], s.actual[i], s.expected[i].value);
    }
    return NZ_OK;
}
