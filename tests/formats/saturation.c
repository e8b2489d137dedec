/* The saturation modes of P3109, and the unsigned minifloats that follow them. */
#include "formats/fixtures.h"

START_TEST(out_of_range_values_follow_the_saturation_table)
{
    const nz_tensor x = ROW(1e6F, -1e6F, INFINITY, -INFINITY);
    const float inf = INFINITY;
    assert_rounds("binary8p4se", x, ROW(224, -224, 224, -224));
    assert_rounds("binary8p4se:overflow=propagate", x, ROW(224, -224, inf, -inf));
    assert_rounds("binary8p4sf:overflow=propagate", x, ROW(240, -240, 240, -240));
    assert_rounds("binary8p4ue:overflow=propagate", x, ROW(53248, 0, inf, 0));
    assert_rounds("binary8p4se:overflow=special", x, ROW(inf, -inf, inf, -inf));
    assert_rounds("binary8p4se:overflow=special,rounding=odd", x, ROW(inf, -inf, inf, -inf));
    assert_rounds("binary8p4se:overflow=special,rounding=up", x, ROW(inf, -224, inf, -inf));
    assert_rounds("binary8p4sf:overflow=special", x, ROW(240, -240, 240, -240));
    assert_rounds("binary8p4uf:overflow=special", x, ROW(57344, 0, 57344, 0));
    assert_rounds("binary8p4ue:overflow=special", x, ROW(inf, NAN, inf, NAN));
    assert_rounds("binary8p4ue:overflow=special,rounding=odd", x, ROW(53248, NAN, inf, NAN));
    assert_rounds("binary8p4ue:overflow=special,rounding=toward_zero", x, ROW(53248, 0, inf, NAN));
    assert_rounds("ue5m3:overflow=special,rounding=toward_zero", x, ROW(61440, 0, inf, NAN));
    assert_rounds("ue4m3:overflow=special", x, ROW(NAN, NAN, NAN, NAN));
}
END_TEST

void add_saturation_tests(TCase *tests) {
    tcase_add_test(tests, out_of_range_values_follow_the_saturation_table);
}
