/* Output files are written atomically, and corrupt inputs are rejected. */
#include "base/random.h"
#include "numzoo/sweep.h"
#include "support/support.h"
#include "tensor/hdf5_file.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static char directory[32];

static int count_files(bool removes_files) {
    int count = 0;
    DIR *listing = opendir(".");
    ck_assert_ptr_nonnull(listing);
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            count += !removes_files || unlink(entry->d_name) == 0;
    closedir(listing);
    return count;
}

static void enter_temporary_directory(void) {
    strcpy(directory, "/tmp/numzoo-XXXXXX");
    ck_assert_msg(mkdtemp(directory) && chdir(directory) == 0, "%s: %m", directory);
}

static void remove_temporary_directory(void) {
    count_files(true);
    ck_assert_int_eq(rmdir(directory), 0);
}

static void write_file(const char *path, const void *data, size_t size) {
    FILE *file = fopen(path, "w");
    ck_assert_ptr_nonnull(file);
    ck_assert_uint_eq(fwrite(data, 1, size, file), size);
    ck_assert_int_eq(fclose(file), 0);
}

static void assert_file_contents(const char *path, const char *expected) {
    char text[16] = "";
    FILE *file = fopen(path, "r");
    ck_assert_ptr_nonnull(file);
    ck_assert_ptr_nonnull(fgets(text, sizeof text, file));
    fclose(file);
    ck_assert_str_eq(text, expected);
}

static nz_output begin_with_new_text(const char *path) {
    nz_output output = {};
    assert_ok(nz_output_begin(path, &output, &test_error));
    assert_ok(nz_output_write(&output, "new", 3, &test_error));
    return output;
}

START_TEST(the_old_file_stays_until_the_commit)
{
    write_file("out", "old", 3);
    ck_assert_int_eq(chmod("out", 0640), 0);
    nz_output output = begin_with_new_text("out");
    assert_file_contents("out", "old");
    assert_ok(nz_output_commit(&output, &test_error));
    nz_output_discard(&output);
    assert_file_contents("out", "new");
    struct stat status;
    ck_assert_int_eq(stat("out", &status), 0);
    ck_assert_uint_eq(status.st_mode & 0777, 0640);
    ck_assert_int_eq(count_files(false), 1);
}
END_TEST

START_TEST(discarding_or_abandoning_leaves_only_the_old_file)
{
    write_file("out", "old", 3);
    nz_output discarded = begin_with_new_text("out"), abandoned = begin_with_new_text("out");
    nz_output_discard(&discarded);
    ck_assert_int_eq(count_files(false), 2);
    nz_abandon_outputs();
    ck_assert_int_eq(count_files(false), 1);
    assert_file_contents("out", "old");
    nz_output_discard(&abandoned);
}
END_TEST

START_TEST(a_link_is_followed)
{
    write_file("target", "old", 3);
    ck_assert_int_eq(symlink("target", "link"), 0);
    assert_refused(nz_check_output("link", "./target", &test_error), "also an input");
    nz_output output = begin_with_new_text("link");
    assert_ok(nz_output_commit(&output, &test_error));
    nz_output_discard(&output);
    assert_file_contents("target", "new");
}
END_TEST

START_TEST(only_regular_files_are_replaced)
{
    ck_assert_int_eq(mkfifo("pipe", 0600), 0);
    assert_refused(nz_check_output("pipe", nullptr, &test_error), "not a regular file");
    assert_refused(nz_check_output(".", nullptr, &test_error), "not a regular file");
    assert_refused(nz_check_output("missing/out", nullptr, &test_error), "No such file");
    assert_refused(nz_check_output("", nullptr, &test_error), "no file name");
}
END_TEST

START_TEST(saved_tensors_load_again)
{
    nz_random random = {.seed = 3};
    double values[256];
    for (int i = 0; i < NZ_COUNT(values); i++)
        values[i] = nz_random_uniform(&random);
    for (int trial = 0; trial < 30; trial++) {
        int64_t shape[4];
        for (int axis = 0; axis < 4; axis++)
            shape[axis] = nz_random_below(&random, 5);
        nz_tensor saved = nz_tensor_view(values, NZ_F64, trial % 5, shape), loaded = {};
        assert_ok(nz_tensor_save("x.npy", &saved, &test_error));
        assert_ok(nz_tensor_load("x.npy", nullptr, &loaded, &test_error));
        ck_assert_int_eq(loaded.rank, saved.rank);
        ck_assert_mem_eq(loaded.shape, saved.shape, sizeof saved.shape);
        ck_assert_mem_eq(loaded.data, values, (size_t)nz_tensor_count(&saved) * sizeof *values);
        nz_tensor_free(&loaded);
    }
}
END_TEST

START_TEST(a_loaded_tensor_outlives_the_contents_of_its_file)
{
    static float values[1 << 16];
    for (int i = 0; i < NZ_COUNT(values); i++)
        values[i] = (float)i;
    nz_tensor saved = nz_tensor_view(values, NZ_F32, 1, (int64_t[]){NZ_COUNT(values)});
    NZ_SCOPED(nz_tensor_free) nz_tensor loaded = {};
    nz_tensor_file *file;
    assert_ok(nz_tensor_save("x.npy", &saved, &test_error));
    assert_ok(nz_tensor_file_open("x.npy", &file, &test_error));
    assert_ok(nz_tensor_file_load(file, 0, &loaded, &test_error));
    ck_assert_int_eq(truncate("x.npy", 0), 0);
    ck_assert_mem_eq(loaded.data, values, sizeof values);
    ck_assert_int_eq(nz_tensor_file_load(file, 0, &(nz_tensor){}, &test_error), NZ_FAILED);
    ck_assert_str_eq(test_error.message, "x.npy changed while it was being read");
    nz_tensor_file_close(file);
}
END_TEST

/* As when h5py uses the same libhdf5. */
START_TEST(results_that_this_process_has_open_are_read_and_resumed)
{
    nz_experiment *experiment;
    nz_results *written, *loaded, *resumed;
    const nz_run_options options = {.output = "results.h5"};
    assert_ok(nz_experiment_parse("{tensors: {x: {distribution: normal, shape: [8]}}, "
                                  "workloads: [{op: relu, input: x}], formats: [e4m3]}",
                                  nullptr, &experiment, &test_error));
    assert_ok(nz_sweep(experiment, &options, &written, &test_error));
    NZ_HID file = H5Fopen(options.output, _i ? H5F_ACC_RDWR : H5F_ACC_RDONLY, H5P_DEFAULT);
    ck_assert_int_gt(file, 0);
    assert_ok(nz_results_load(options.output, &loaded, &test_error));
    assert_refused(nz_check_overwrite(options.output, &test_error), "holds results");
    assert_ok(nz_sweep(experiment, &options, &resumed, &test_error));
    double seconds = nz_results_number(written, 0, "seconds");
    ck_assert_double_eq(nz_results_number(loaded, 0, "seconds"), seconds);
    ck_assert_double_eq(nz_results_number(resumed, 0, "seconds"), seconds);
    nz_results_free(written);
    nz_results_free(loaded);
    nz_results_free(resumed);
    nz_experiment_free(experiment);
}
END_TEST

/* Each has 24 bytes of data. */
static const char npy[] =
    "\x93NUMPY\1\0\x39\0{'descr': '<f4', 'fortran_order': True, 'shape': (2, 3)}\n"
    "abcdefghijklmnopqrstuvwx";
static const char safetensors[] =
    "\x39\0\0\0\0\0\0\0"
    "{\"a\":{\"dtype\":\"F32\",\"shape\":[2,3],\"data_offsets\":[0,24]}}"
    "abcdefghijklmnopqrstuvwx";

START_TEST(damaged_files_are_read_within_bounds_or_refused)
{
    const char *valid_file = _i ? npy : safetensors;
    size_t size = (_i ? sizeof npy : sizeof safetensors) - 1;
    nz_random random = {.seed = 5};
    nz_tensor tensor = {}, dense = {};
    for (size_t length = 0; length <= size; length++) {
        write_file("x", valid_file, length);
        ck_assert_int_eq(nz_tensor_load("x", nullptr, &tensor, &test_error),
                         length < size ? NZ_BAD_INPUT : NZ_OK);
    }
    for (int trial = 0; trial < 1000; trial++) {
        static const char replacements[] = "0123456789-,()[]'\" \xff";
        char damaged[128];
        memcpy(damaged, valid_file, size);
        damaged[nz_random_below(&random, (int64_t)size - 24)] =
            replacements[nz_random_below(&random, sizeof replacements)];
        nz_tensor_free(&tensor);
        unlink("x");
        write_file("x", damaged, size);
        nz_status status = nz_tensor_load("x", nullptr, &tensor, &test_error);
        ck_assert_int_ne(status, NZ_FAILED);
        if (status != NZ_OK)
            continue;
        ck_assert_int_le(nz_tensor_count(&tensor) * (int64_t)nz_dtype_size(tensor.type), 25);
        assert_ok(nz_tensor_dense(&tensor, &dense, &test_error));
        nz_tensor_free(&dense);
    }
    nz_tensor_free(&tensor);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, enter_temporary_directory, remove_temporary_directory);
    tcase_add_test(tests, the_old_file_stays_until_the_commit);
    tcase_add_test(tests, discarding_or_abandoning_leaves_only_the_old_file);
    tcase_add_test(tests, a_link_is_followed);
    tcase_add_test(tests, only_regular_files_are_replaced);
    tcase_add_test(tests, saved_tensors_load_again);
    tcase_add_test(tests, a_loaded_tensor_outlives_the_contents_of_its_file);
    tcase_add_loop_test(tests, results_that_this_process_has_open_are_read_and_resumed, 0, 2);
    tcase_add_loop_test(tests, damaged_files_are_read_within_bounds_or_refused, 0, 2);
}
