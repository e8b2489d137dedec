/* The tests on a real GPU. */
#include "cuda/devices.h"

#include "formats/fixtures.h"

const bool runs_full_cases = true;
const counter *const read_counter = nullptr;

void use_gpu(int64_t memory) {
    select_gpu(memory);
}

/* Too slow for the mock. The tensor repeats one row of 2^20 values. */
START_TEST(indices_above_32_bits_are_supported)
{
    enum { LENGTH = 1 << 20, ROWS = 4100 };
    bool fits;
    assert_ok(nz_check_free_memory(5.0 * ROWS * LENGTH, &fits, &test_error));
    if (!fits) {
        puts("This GPU has too little memory to try more than 2^32 values.");
        return;
    }
    FORMAT(format, "mxfp4");
    TENSOR row = generate_unit_normal(SHAPE(1, LENGTH)), on_device = {}, all = {}, last = {};
    assert_ok(nz_tensor_to_device(&row, &on_device, &test_error));
    on_device.shape[0] = ROWS;
    on_device.strides[0] = 0;
    assert_ok(nz_tensor_dense(&on_device, &all, &test_error));
    assert_ok(nz_round(format, &all, nullptr, &all, &test_error));
    nz_tensor view = nz_tensor_borrow(&all);
    view.data = nz_element(&all, (ROWS - INT64_C(1)) * LENGTH);
    view.shape[0] = 1;
    assert_ok(nz_tensor_to_host(&view, &last, &test_error));
    use_cpu();
    assert_rounds("mxfp4", row, last);
}
END_TEST

void add_device_tests(TCase *tests) {
    tcase_add_test(tests, indices_above_32_bits_are_supported);
}
