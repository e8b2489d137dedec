#include "support/support.h"

#include <stdlib.h>

nz_error test_error;

static nz_isa isa_override = NZ_ISA_COUNT;

/* The names that the linker's --wrap option gives to the library's function and its wrapper. */
nz_isa get_library_isa(void) __asm__("__real_nz_get_active_isa");
nz_isa get_overridden_isa(void) __asm__("__wrap_nz_get_active_isa");

nz_isa get_overridden_isa(void) {
    return isa_override == NZ_ISA_COUNT ? get_library_isa() : isa_override;
}

nz_isa nz_get_best_isa(void) {
    return get_library_isa();
}

void nz_set_active_isa(nz_isa isa) {
    isa_override = isa;
}

int main(int argc, char **argv) {
    Suite *suite = suite_create(argc > 0 ? argv[0] : "numzoo");
    TCase *tests = tcase_create("all");
    add_tests(tests);
    tcase_set_timeout(tests, 600);
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
