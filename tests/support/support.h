/* What every C test shares. */
#ifndef NZ_TESTS_SUPPORT_H
#define NZ_TESTS_SUPPORT_H

#include "base/isa.h"
#include "numzoo.h"

#include <check.h>
#include <math.h>
#include <string.h>

/* Each test program defines this, to add its tests. */
void add_tests(TCase *tests);

/* The CPU variant that the library chooses, and an override of it, which must not be wider. */
nz_isa nz_get_best_isa(void);
void nz_set_active_isa(nz_isa isa);

/* Pass &test_error to the call. */
extern nz_error test_error;
#define assert_ok(call)                                                                            \
    do {                                                                                           \
        if ((call) != NZ_OK)                                                                       \
            ck_abort_msg("%s", test_error.message);                                                \
    } while (0)
#define assert_fails(call, status, expected_text)                                                  \
    do {                                                                                           \
        ck_assert_int_eq(call, status);                                                            \
        ck_assert_msg(strstr(test_error.message, expected_text), "'%s' lacks '%s'",                \
                      test_error.message, expected_text);                                          \
    } while (0)
#define assert_refused(call, expected_text) assert_fails(call, NZ_BAD_INPUT, expected_text)

/* The same number with the same sign of zero, or both NaN. */
static inline bool same_value(double a, double b) {
    return isnan(a) ? isnan(b) != 0 : a == b && !signbit(a) == !signbit(b);
}

#endif
