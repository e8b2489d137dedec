/* The 8-bit GEMM kernel. Workloads use it only with VNNI, so it is called directly here: the other
 * CPU variants compile the same source over a portable form of that one instruction. */
#include "cpu/gemm/words.h"
#include "workload/cases.h"

constexpr int MAX_WORDS = 512;
constexpr int MAX_COLUMNS = 96;

/* Packs `values`, with `term_count` for each vector, as 16-bit pairs and then as bytes. */
static void pack_bytes(const int8_t *values, int vector_count, int term_count, bool is_columns,
                       nz_words packed) {
    for (int vector = 0; vector < vector_count; vector++, values += term_count)
        for (int term = 0; term < term_count; term += 2)
            *nz_offset_words(packed, vector, term / 2).data =
                nz_pack_int16_pair(values[term], term + 1 < term_count ? values[term + 1] : 0);
    NZ_PICK_VARIANT(nz_int16_loops)
        ->narrow_words(packed, vector_count, (term_count + 1) / 2, is_columns);
}

static void check_byte_product(const int8_t *a, const int8_t *b, int row_count, int column_count,
                               int term_count, bool are_rows_across) {
    static nz_word row_words[NZ_ROW_GROUP * MAX_WORDS], column_words[MAX_COLUMNS * MAX_WORDS];
    double sums[NZ_ROW_GROUP][MAX_COLUMNS];
    const nz_words rows = are_rows_across ? (nz_words){row_words, 1, NZ_ROW_GROUP}
                                          : (nz_words){row_words, MAX_WORDS, 1};
    const nz_words columns = {column_words, 1, MAX_COLUMNS};
    const int quad_count = (term_count + 3) / 4;
    pack_bytes(a, row_count, term_count, false, rows);
    pack_bytes(b, column_count, term_count, true, columns);
    NZ_PICK_VARIANT(nz_int16_loops)
        ->multiply_bytes(&(nz_row_group_product){rows, columns, row_count, column_count, quad_count,
                                                 nz_offset_words(columns, 0, quad_count).data, 1,
                                                 .sums = sums[0], MAX_COLUMNS});
    for (int row = 0; row < row_count; row++)
        for (int column = 0; column < column_count; column++) {
            int expected = 0;
            for (int term = 0; term < term_count; term++)
                expected += a[row * term_count + term] * b[column * term_count + term];
            if (sums[row][column] != expected)
                ck_abort_msg("variant %d, %dx%dx%d: sum (%d, %d) is %.0f, expected %d",
                             nz_get_active_isa(), row_count, term_count, column_count, row, column,
                             sums[row][column], expected);
        }
}

/* The first cases are whole panels of the extreme values, on which a 16-bit sum would saturate. */
START_TEST(byte_products_are_exact)
{
    static int8_t a[NZ_ROW_GROUP * 2 * MAX_WORDS], b[MAX_COLUMNS * 2 * MAX_WORDS];
    nz_random random = {.seed = 44};
    for (int i = 0; i < 60; i++) {
        const bool is_extreme = i < 4;
        const int row_count = 1 + (int)nz_random_below(&random, NZ_ROW_GROUP);
        const int column_count = 1 + (int)nz_random_below(&random, MAX_COLUMNS);
        const int term_count = is_extreme ? 2 * MAX_WORDS
                               : i < 20   ? i - 3
                                          : 1 + (int)nz_random_below(&random, 300);
        for (int k = 0; k < row_count * term_count; k++)
            a[k] =
                (int8_t)(is_extreme ? (i % 2 ? 127 : -128) : nz_random_below(&random, 256) - 128);
        for (int k = 0; k < column_count * term_count; k++)
            b[k] =
                (int8_t)(is_extreme ? (i / 2 ? 127 : -128) : nz_random_below(&random, 256) - 128);
        for (nz_isa isa = NZ_BASELINE; isa <= nz_get_best_isa(); isa++) {
            nz_set_active_isa(isa);
            check_byte_product(a, b, row_count, column_count, term_count, false);
            check_byte_product(a, b, row_count, column_count, term_count, true);
        }
    }
}
END_TEST

void add_byte_kernel_tests(TCase *tests) {
    tcase_add_test(tests, byte_products_are_exact);
}
